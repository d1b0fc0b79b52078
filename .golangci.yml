version: "2"

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - durationcheck
    - errorlint
    - gocritic
    - godox
    - gosec
    - intrange
    - misspell
    - modernize
    - nilerr
    - nolintlint
    - revive
    - thelper
    - unconvert
    - unparam
    - usestdlibvars
    - usetesting
    - wastedassign
  settings:
    depguard:
      rules:
        gateway:
          files: ["${config-path}/gateway/**"]
          deny:
            - {pkg: github.com/sandq-dev/sandq/scheduler, desc: the services meet only through Postgres and NATS}
            - {pkg: github.com/sandq-dev/sandq/worker, desc: the services meet only through Postgres and NATS}
        scheduler:
          files: ["${config-path}/scheduler/**"]
          deny:
            - {pkg: github.com/sandq-dev/sandq/gateway, desc: the services meet only through Postgres and NATS}
            - {pkg: github.com/sandq-dev/sandq/worker, desc: the services meet only through Postgres and NATS}
        worker:
          files: ["${config-path}/worker/**"]
          deny:
            - {pkg: github.com/sandq-dev/sandq/gateway, desc: the services meet only through Postgres and NATS}
            - {pkg: github.com/sandq-dev/sandq/scheduler, desc: the services meet only through Postgres and NATS}
            - {pkg: github.com/sandq-dev/sandq/internal/store, desc: a worker never talks to Postgres}
            - {pkg: github.com/jackc/pgx, desc: a worker never talks to Postgres}
        sandbox:
          files: ["${config-path}/worker/sandbox/**"]
          deny:
            - {pkg: github.com/sandq-dev/sandq/internal/bus, desc: the sandbox knows nothing of NATS}
            - {pkg: github.com/nats-io, desc: the sandbox knows nothing of NATS}
            - {pkg: github.com/sandq-dev/sandq/proto, desc: the sandbox knows nothing of protobuf}
            - {pkg: google.golang.org, desc: the sandbox knows nothing of protobuf}
        audit:
          files: ["${config-path}/audit/**"]
          deny:
            - {pkg: github.com/sandq-dev/sandq/internal/store, desc: a trail is verified without a database}
            - {pkg: github.com/jackc/pgx, desc: a trail is verified without a database}
            - {pkg: github.com/nats-io, desc: a trail is verified without a network}
            - {pkg: google.golang.org/grpc, desc: a trail is verified without a network}
            - {pkg: net/http, desc: a trail is verified without a network}
        client:
          files: ["${config-path}/client/**", "${config-path}/internal/cli/**", "${config-path}/gateway/mcp/**"]
          list-mode: lax
          allow: [github.com/sandq-dev/sandq/gateway/mcp, github.com/sandq-dev/sandq/gateway/internal/front]
          deny:
            - {pkg: github.com/sandq-dev/sandq/gateway, desc: the client builds without the servers}
            - {pkg: github.com/sandq-dev/sandq/scheduler, desc: the client builds without the servers}
            - {pkg: github.com/sandq-dev/sandq/worker, desc: the client builds without the servers}
            - {pkg: github.com/sandq-dev/sandq/internal/store, desc: the client builds without the servers}
            - {pkg: github.com/sandq-dev/sandq/internal/bus, desc: the client builds without the servers}
            - {pkg: github.com/sandq-dev/sandq/internal/devstack, desc: the client builds without the servers}
    gosec:
      excludes:
        - G103 # System calls take pointers.
        - G104 # errcheck reports unchecked errors.
        - G115 # It cannot see the checks that bound sizes where input enters.
        - G204 # Running programs is the product,
        - G702
        - G304 # and so is opening the files that a user names.
        - G703
    thelper:
      test:
        begin: false # It takes the body of a table test for a helper.
    errcheck:
      exclude-functions:
        - fmt.Fprint
        - fmt.Fprintf
        - fmt.Fprintln
  exclusions:
    generated: strict
    presets:
      - std-error-handling
    rules:
      - path: _test\.go
        linters: [gosec]
      - path: ^worker/sandbox/ # A job's files have to be readable by the job.
        text: G30[126]

formatters:
  enable:
    - gofmt
    - goimports
  settings:
    goimports:
      local-prefixes: [github.com/sandq-dev/sandq]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0

run:
  allow-parallel-runners: true
