runtimes:
  c: &c
    # LeakSanitizer needs ptrace, and would fail every program built with -fsanitize=address.
    env: {LSAN_OPTIONS: detect_leaks=0}
    probe: |
      set -e
      case $SOURCE in
        *.c) cc=gcc language=c header=stdio.h ;;
        *) cc=g++ language=c++ header=cstdio ;;
      esac
      echo "#include <$header>" | $cc -E -x $language - >/dev/null
      $cc --version | sed -n '1s/^[^ ]* \(([^)]*)\) \([^ ]*\).*/\2 \1/p'
      getconf GNU_LIBC_VERSION || true
      grep -s '^Version:' /usr/lib/pkgconfig/*.pc /usr/lib/*/pkgconfig/*.pc /usr/lib64/pkgconfig/*.pc /usr/share/pkgconfig/*.pc /dev/null |
        sed 's|^[^:]*/||; s|\.pc:Version: *| |'
    compile: |
      set -f
      case $SOURCE in
        *.c) cc=gcc others='\.c$' ;;
        *) cc=g++ others='\.(c|cc|cpp|cxx)$' ;;
      esac
      command -v ld.gold >/dev/null && set -- -fuse-ld=gold "$@"
      [ -d $PREPARED/stdc++ ] && set -- -isystem $PREPARED/stdc++ "$@"

      # Another source file is linked in, unless it is a program itself, is included, or is among the flags.
      IFS='
      '
      for file in $(find . -type f ! -path ./$SOURCE | grep -E "$others" | sort); do
        case " $* " in *[[:space:]/]"${file#./}"[[:space:]]*) continue ;; esac
        grep -qE '(^|int)[[:space:]]*main[[:space:]]*\(' "$file" && continue
        [ -e /tmp/included ] || grep -rhIE '^[[:space:]]*#[[:space:]]*include' . | tr '/<>' '"""' | sort -u >/tmp/included
        grep -qF "\"${file##*/}\"" /tmp/included && continue
        case $cc$file in
          g++*.c) set -- -x c "$file" -x none "$@" ;;
          *) set -- "$file" "$@" ;;
        esac
      done

      build() { $cc -O2 -pipe -pthread -I. $SOURCE "$@" -lm -o $BUILD/main; }
      [ $cc = gcc ] && { build "$@"; exit; }
      # The compiler's own standard comes first: C++20 compiles slower, and refuses some older code.
      build "$@" 2>/tmp/log
      status=$?
      if [ $status = 1 ] && grep -qE 'c\+\+2[0a]|no member named|not a member of|not been declared|not declared in this scope' /tmp/log; then
        case "$*" in *-std=*) ;; *) build -std=gnu++20 "$@"; exit ;; esac
      fi
      cat /tmp/log
      exit $status
    run: [$BUILD/main]

  cpp:
    <<: *c
    prepare:
      # With flags that do not fit it, the compiler passes on to the header beside it.
      - name: stdc++
        when: 'bits/stdc\+\+\.h'
        run: |
          set -e
          mkdir $BUILD/bits
          printf '#pragma GCC system_header\n#include_next <bits/stdc++.h>\n' >$BUILD/bits/stdc++.h
          echo '#include <bits/stdc++.h>' >/tmp/all.h
          g++ -O2 -pipe -pthread -x c++-header /tmp/all.h -o $BUILD/bits/stdc++.h.gch
