runtimes:
  java:
    probe: |
      command -v javac >/dev/null || { echo "there is no javac: jobs need a JDK" >&2; exit 1; }
      java -XX:+UseSerialGC -XX:-UsePerfData --version >/tmp/version || { cat /tmp/version >&2; exit 1; }
      sed -n '2s/.*(build \(.*\)).*/\1/p' /tmp/version
      set -f
      for entry in $(echo "$CLASSPATH" | tr : ' '); do find "${entry%\*}" -maxdepth 1 -name '*.jar'; done |
        sed -E 's|.*/||; s/\.jar$//; s/-([0-9].*)/ \1/'
    prepare:
      # An archive of the classes that the compiler and most programs load, ready to be mapped.
      - name: classes
        run: |
          set -e
          cat >Sample.java <<'END'
          import java.io.*;
          import java.math.*;
          import java.util.*;
          import java.util.stream.*;
          public class Sample {
            record Pair(int n, String s) {}
            public static void main(String[] args) throws Exception {
              com.sun.tools.javac.Main.compile(new String[] {"-encoding", "UTF-8", "-d", "/tmp", "Sample.java"});
              Scanner in = new Scanner("3 1.5 a");
              List<Pair> pairs = new ArrayList<>(List.of(new Pair(in.nextInt(), in.nextDouble() + in.nextLine())));
              pairs.sort(Comparator.comparing(Pair::s).reversed());
              Map<Integer, List<Pair>> groups = new TreeMap<>(pairs.stream().filter(p -> p.n() > 0).collect(Collectors.groupingBy(Pair::n)));
              PrintWriter out = new PrintWriter(new BufferedWriter(new OutputStreamWriter(System.out)));
              out.printf("%s %d %.2f%n", groups, IntStream.range(0, 3).boxed().sorted().mapToLong(n -> n).sum(), new Random().nextDouble());
              out.println(Arrays.stream("a b".split("\\s+")).map(String::trim).distinct().collect(Collectors.joining()));
              out.println(new PriorityQueue<>(new LinkedList<>(Set.of(new BigDecimal(BigInteger.TEN.pow(30))))));
              out.println(new StringTokenizer(new BufferedReader(new InputStreamReader(System.in)).readLine() + "").nextToken());
            }
          }
          END
          unset CLASSPATH
          java -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xshare:off -XX:DumpLoadedClassList=/tmp/classes Sample.java
          java -Xshare:dump -XX:SharedClassListFile=/tmp/classes -XX:SharedArchiveFile=$BUILD/shared.jsa
    compile: |
      set -f
      IFS='
      '
      shared=
      [ -d $PREPARED/classes ] && shared=-XX:SharedArchiveFile=$PREPARED/classes/shared.jsa
      jars=$(find . -name '*.jar' | sort | tr '\n' :)$(set +f; IFS=:; for entry in $CLASSPATH; do printf %s: "$entry"; done)
      file=$SOURCE
      rename() { [ -n "$1" ] && [ ! -e "$1.java" ] && mv "$file" "$1.java" && file=$1.java; }
      build() {
        java $shared -XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:-UsePerfData -Xmx${MEMORY_MB}m -Xss8m \
          com.sun.tools.javac.Main -encoding UTF-8 -cp "$jars." -d $BUILD "$@" $(find . -name '*.java' | sort) >/tmp/log 2>&1
      }

      # A public class's file has to have its name. If this guesses wrong, the compiler says what that is.
      sed -i '1s/^\xef\xbb\xbf//' $file
      rename "$(sed -nE 's/^public +((final|abstract|sealed) +)*(class|interface|enum|record) +([[:alnum:]_]+).*/\4/p' $file | head -n1)"
      build "$@" || { rename "$(sed -n "s|^./$file:.* should be declared in a file named \(.*\)\.java|\1|p" /tmp/log | head -n1)" && build "$@"; }
      status=$?
      cat /tmp/log
      [ $status = 0 ] || exit $status

      # The class to start has a main: by choice the one that the file is named for, or another of that file's.
      cd $BUILD
      classes=$(grep -rlaP '\x01\x00\x04main' . | sort -t'$' -k2)
      having() { [ -z "$classes" ] || { kept=$(grep -laF "$1" $classes) && classes=$kept; }; }
      having '([Ljava/lang/String;)V'
      having "$file"
      main=$({ echo "$classes" | grep -F "/${file%.java}.class"; echo "$classes"; } | sed -n '1{s|^\./||; s|\.class$||; s|/|.|g; p}')
      [ -n "$main" ] || { echo "error: no class has a method public static void main(String[] args)"; exit 1; }
      printf '%s\n' $shared -cp "\"$BUILD:$jars.\"" "$main" >launch
    # The serial collector needs no threads, and with a small young generation one array can fill most of the heap.
    run:
      [java, -XX:+UseSerialGC, -XX:NewRatio=5, "-Xmx${HEAP_MB}m", "-XX:MaxRAM=${MEMORY_MB}m", -XX:InitialRAMPercentage=12,
       -XX:ActiveProcessorCount=$CPUS, -XX:-UsePerfData, -Xlog:disable, "-Xlog:all=error:stderr", "@$BUILD/launch"]
    heap:
      reserve_mb: 40
      full_message: 'Exception in thread "main" java.lang.OutOfMemoryError: Java heap space'
      full_exit_code: 1
