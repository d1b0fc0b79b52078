runtimes:
  go:
    path: [/usr/local/go/bin]
    env: {GOMAXPROCS: $CPUS, GOMEMLIMIT: "${HEAP_MB}MiB", GOTOOLCHAIN: local, GOPROXY: "off"}
    heap: {reserve_mb: 8}
    # With no home, the go command keeps no telemetry, and starts no process for it.
    probe: version=$(HOME= go env GOVERSION) && echo "${version#go}"
    prepare:
      # Compiling any program without these would take as long as this does.
      - name: common
        wait: true
        run: |
          set -e
          export HOME= GOCACHE=$BUILD/cache GOGC=400
          go env GOTOOLDIR >$BUILD/tools
          go list -deps -export -f '{{if .Export}}packagefile {{.ImportPath}}={{.Export}}{{end}}' \
            bufio container/heap container/list container/ring context crypto/md5 encoding/hex encoding/json fmt io/ioutil log \
            math/big math/cmplx math/rand os regexp runtime/debug sort sync/atomic time >/tmp/packages
          sed "s|=$BUILD|=$PREPARED/common|" /tmp/packages >$BUILD/linked
          grep -vE '[ /](internal|vendor)[/=]' $BUILD/linked >$BUILD/importable
      - name: std
        when: '"(net|image|testing|log/slog|crypto/[^m]\S*|(net|database|html|text|go)/\S+)"'
        run: |
          export HOME= GOCACHE=$BUILD/cache GOGC=400
          cp -rs $PREPARED/common/cache $BUILD && go build std
    compile: |
      export HOME= GOCACHE=/tmp/cache GOGC=400
      # Most of what go build takes for a single file goes to finding that the library is up to date.
      if [ $# = 0 ] && [ "$(ls -A)" = "$(printf '.build\n$SOURCE')" ] && read -r tools <$PREPARED/common/tools &&
        ! grep -qE '//go:|BuildInfo' $SOURCE &&
        "$tools/compile" -p main -complete -pack -importcfg $PREPARED/common/importable -o /tmp/main.a $SOURCE &&
        "$tools/link" -w -importcfg $PREPARED/common/linked -o $BUILD/main /tmp/main.a
      then exit; fi >/dev/null 2>&1

      for cache in $PREPARED/*/cache; do cp -rsn "$cache" /tmp 2>/dev/null; done
      set -- -ldflags=-w -buildvcs=false -buildmode=exe -o $BUILD/main "$@"
      [ -f go.mod ] && exec go build "$@" .
      for file in *.go; do
        case $file in *_test.go) ;; *) set -- "$@" "./$file" ;; esac
      done
      exec go build "$@"
    run: [$BUILD/main]
