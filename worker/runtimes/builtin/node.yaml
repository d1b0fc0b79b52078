runtimes:
  javascript:
    probe:
      - node
      - -e
      - &list |
        const fs = require("fs");
        const list = (folder) => fs.existsSync(folder) ? fs.readdirSync(folder) : [];
        console.log([process.versions.node, ...process.argv.slice(1)].join(" "));
        for (const folder of require("module").globalPaths)
          for (const top of list(folder))
            for (const name of top.startsWith("@") ? list(`${folder}/${top}`).map((n) => `${top}/${n}`) : [top])
              try {
                console.log(name, JSON.parse(fs.readFileSync(`${folder}/${name}/package.json`)).version ?? "");
              } catch {}
    # Node would size its heap by the host's memory, and collect garbage only after it had been killed.
    run: [node, --max-old-space-size=$HEAP_MB, $SOURCE]
    heap: &heap {reserve_mb: 96, full_message: JavaScript heap out of memory, full_exit_code: 134}

  typescript:
    probe: [/bin/sh, -c, 'esbuild=$(esbuild --version) && exec node -e "$0" "(esbuild $esbuild)"', *list]
    # CommonJS, as tsc makes by default, unless the code needs to be a module. Either has require.
    compile: |
      bundle() {
        esbuild $SOURCE --bundle --platform=node --packages=external --target=es2022 --keep-names --charset=utf8 \
          --sourcemap=inline --sources-content=false --log-level=warning --outfile=$BUILD/main.js \
          --define:__dirname='"/job"' --define:__filename='"/job/$SOURCE"' "$@"
      }
      type=commonjs
      if ! bundle --format=cjs --log-override:empty-import-meta=error "$@" 2>/tmp/log; then
        type=module
        bundle --format=esm "$@" \
          --banner:js='globalThis.require = (await import("node:module")).createRequire(import.meta.url); globalThis.module = globalThis.require.main = {exports: {}};' || exit
      else
        cat /tmp/log
      fi
      echo "{\"type\": \"$type\"}" >$BUILD/package.json
    run: [node, --max-old-space-size=$HEAP_MB, --enable-source-maps, $BUILD/main.js]
    heap: *heap
