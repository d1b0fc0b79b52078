runtimes:
  bash:
    probe: [bash, -c, 'echo "${BASH_VERSION%%(*}"']
    run: [bash, $SOURCE]
