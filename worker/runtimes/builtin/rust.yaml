runtimes:
  rust:
    probe: |
      command -v cc >/dev/null || { echo "rustc has no cc to link with" >&2; exit 1; }
      version=$(rustc --version) && echo "${version#rustc }"
    # Optimised, but with the overflow checks that plain rustc has. rustc refuses some flags given twice.
    compile: |
      case " $* " in *" -O "* | *opt-level*) ;; *) set -- -C opt-level=2 -C debug-assertions=on "$@" ;; esac
      case " $* " in *" -g "* | *debuginfo*) ;; *) set -- -C strip=debuginfo "$@" ;; esac
      case " $* " in *" --edition"*) ;; *) set -- --edition 2021 "$@" ;; esac
      command -v ld.gold >/dev/null && set -- -C link-arg=-fuse-ld=gold "$@"
      exec rustc $SOURCE -C codegen-units=$CPUS "$@" -o $BUILD/main
    run: [$BUILD/main]
