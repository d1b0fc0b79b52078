runtimes:
  python:
    # importlib.metadata would take ten times as long, at every start of a worker.
    probe:
      - python3
      - -c
      - |
        import os, sys
        print(sys.version.split()[0])
        for folder in filter(os.path.isdir, sys.path):
            for entry in sorted(os.listdir(folder)):
                path = os.path.join(folder, entry)
                if not entry.endswith((".dist-info", ".egg-info")):
                    continue
                for file in filter(os.path.isfile, [path + "/METADATA", path + "/PKG-INFO", path]):
                    with open(file, encoding="utf-8", errors="replace") as text:
                        fields = dict(line.rstrip().partition(": ")[::2] for line in reversed(text.readlines(4096)))
                    print(fields.get("Name", ""), fields.get("Version", ""))
    run: [python3, $SOURCE]
