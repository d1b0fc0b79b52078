# A small fleet on one machine, with TLS throughout. docs/containers.md sets it up.
name: sandq

x-sandq: &sandq
  image: sandq
  pull_policy: never
  restart: unless-stopped

x-confined: &confined
  <<: *sandq
  # The owner of the credentials, which nobody else can read.
  user: ${SANDQ_USER:?see docs/containers.md}
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges]

x-link: &link
  SANDQ_TLS_CA: /etc/sandq/credentials/ca.pem
  SANDQ_NATS_CREDENTIALS: /etc/sandq/credentials/nats.creds
  SANDQ_NATS_URL: tls://nats:4222

x-server: &server
  <<: *link
  SANDQ_DATABASE_URL: postgres://sandq@postgres/sandq
  PGPASSWORD: ${SANDQ_DATABASE_PASSWORD:?see docs/containers.md}
  SANDQ_KEYRING: /etc/sandq/credentials/keyring.json

services:
  postgres:
    image: docker.io/library/postgres:17
    restart: unless-stopped
    # Postgres takes only a key that it or root owns.
    entrypoint:
      - sh
      - -ec
      - |
        install -D -m 600 -o postgres -t /etc/sandq/credentials /run/credentials/*.pem
        exec docker-entrypoint.sh postgres -c config_file=/etc/sandq/postgres.conf -c hba_file=/etc/sandq/pg_hba.conf
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see docs/containers.md}
      SANDQ_DATABASE_PASSWORD: ${SANDQ_DATABASE_PASSWORD:?see docs/containers.md}
    configs:
      - {source: hba, target: /etc/sandq/pg_hba.conf}
      - {source: roles, target: /docker-entrypoint-initdb.d/sandq.sql}
    volumes:
      - database:/var/lib/postgresql/data
      - ./postgres.conf:/etc/sandq/postgres.conf:ro
      - ./postgres.sql:/etc/sandq/postgres.sql:ro
      - ../sandq-credentials/postgres:/run/credentials:ro
    healthcheck:
      test: [CMD, pg_isready, --host, postgres]
      interval: 2s
      retries: 30

  nats:
    <<: *confined
    command: nats
    volumes:
      - ../sandq-credentials/nats:/etc/sandq/credentials:ro

  init:
    <<: *confined
    profiles: [init]
    restart: "no"
    command: init
    environment: *server
    volumes:
      - ../sandq-credentials/gateway:/etc/sandq/credentials
    depends_on:
      postgres: {condition: service_healthy}

  gateway:
    <<: *confined
    command: gateway
    environment:
      <<: *server
      SANDQ_TLS_CERT: /etc/sandq/credentials/cert.pem
      SANDQ_TLS_KEY: /etc/sandq/credentials/key.pem
      SANDQ_GRPC_LISTEN: :7470
      SANDQ_HTTP_LISTEN: :7480
    ports:
      - ${SANDQ_PUBLISH:-127.0.0.1}:7470:7470
      - ${SANDQ_PUBLISH:-127.0.0.1}:7480:7480
    volumes:
      - ../sandq-credentials/gateway:/etc/sandq/credentials:ro
    depends_on: &backends
      postgres: {condition: service_healthy}
      nats: {condition: service_started}

  scheduler:
    <<: *confined
    command: scheduler
    environment:
      <<: *server
      SANDQ_LAST_SEAL: /var/lib/sandq/last-seal
    volumes:
      - ../sandq-credentials/gateway:/etc/sandq/credentials:ro
      - seal:/var/lib/sandq
    depends_on: *backends

  worker:
    <<: *sandq
    command: worker
    # It makes namespaces, mounts and cgroups. Jobs are confined by those, and not by the container.
    user: "0"
    privileged: true
    cgroup: private
    init: true
    stop_grace_period: 10m
    environment:
      <<: *link
      SANDQ_GATEWAY: gateway:7470
    volumes:
      - ../sandq-credentials/worker:/etc/sandq/credentials:ro
      - cache:/var/cache/sandq
      - disk:/var/tmp
    depends_on: [nats]

configs:
  hba:
    content: |
      local   all   postgres peer
      hostssl sandq all all  scram-sha-256
  roles:
    content: |
      \getenv password SANDQ_DATABASE_PASSWORD
      \include /etc/sandq/postgres.sql

volumes:
  database:
  seal:
  cache:
  disk:
