# CONTRIBUTING.md describes these targets.

SHELL := bash
.SHELLFLAGS := -euo pipefail -c
.NOTPARALLEL:
.PHONY: build run test test-python guest-test soak chaos chaos-short chaos-outage bench bench-fleet bench-audit bench-python lint generate cross-build tools

WITH_CGROUPS := $(CURDIR)/scripts/with-cgroups
TOOLS := $(CURDIR)/.tools
PYTHON := $(TOOLS)/python/bin/python
sources = $(wildcard $(shell git ls-files --cached --others --exclude-standard -- $(1) ':!:*/testdata/*'))

# The Python parser is C. With the tags nothing else uses libc, so one static file runs anywhere.
build:
ifeq ($(shell go env GOOS),linux)
	@scripts/install gcc
	CGO_ENABLED=1 go build -tags netgo,osusergo -ldflags '-linkmode external -extldflags -static' -o bin/sandq ./cmd/sandq
else
	CGO_ENABLED=0 go build -o bin/sandq ./cmd/sandq
endif

run: build
	@scripts/install postgresql python3
	scripts/with-cgroups scripts/scratch-dev bin/sandq run --no-stdin examples/easter.py 2035

# Tests are compiled as you. Only the test binaries run as root.
test: .tools/mcp/.installed test-python
	@scripts/install postgresql python3 numpy pandas scipy matplotlib pytest nodejs gcc g++ go java rustc esbuild e2fsprogs curl iproute2 openssl sudo systemd chromium pip requests
	CGO_ENABLED=1 go build -race -o bin/sandq-race ./cmd/sandq
	@scripts/with-cgroups true # Any password is asked for once, here.
	CGO_ENABLED=1 go test -race -count=1 -exec "'$(WITH_CGROUPS)'" ./...
	CGO_ENABLED=0 go test -count=1 -run WithoutCgo ./internal/policy
	CGO_ENABLED=1 go test -C test -race -count=1 -exec "'$(WITH_CGROUPS)' env 'TEST_SANDQ=$(CURDIR)/bin/sandq-race'" ./...

test-python: build .tools/python/.installed
	@scripts/install postgresql python3 numpy pandas matplotlib
	scripts/with-cgroups '$(PYTHON)' -B -m pytest sdk/python

guest-test:
	@scripts/install python3 numpy pandas scipy matplotlib pytest nodejs postgresql qemu busybox kmod
	test/guest/boot -chosen

soak: build
	@scripts/install postgresql python3 numpy pandas matplotlib nodejs
	go test -C test -tags soak -count=1 -v -timeout 0 -run Soak -exec "'$(WITH_CGROUPS)' env 'TEST_SANDQ=$(CURDIR)/bin/sandq'" . $(if $(JOBS),-jobs $(JOBS))

chaos: CHAOS_FLAGS = -targets -jobs $(or $(JOBS),100000) -faults $(or $(FAULTS),100)
chaos-outage: CHAOS_FLAGS = -run Outage -outage 10m
chaos chaos-short chaos-outage:
	@scripts/install postgresql python3
	scripts/build-chaos bin/chaos
	go test -C test -tags chaos -count=1 -v -timeout 0 -parallel 16 -exec "'$(WITH_CGROUPS)'" ./chaos \
		-binaries '$(CURDIR)/bin/chaos' $(if $(SEED),-seed $(SEED)) $(CHAOS_FLAGS)

bench: build
	@scripts/install postgresql python3 numpy pandas nodejs bubblewrap
	go build -C test -o ../bin/bench ./bench
	scripts/with-cgroups scripts/scratch-dev bin/bench $(if $(GO_JUDGE),-go-judge '$(GO_JUDGE)') $(BENCH_FLAGS) $(FILES)

bench-fleet: build
	@scripts/install postgresql python3
	go build -C test -o ../bin/benchfleet ./benchfleet
	scripts/with-cgroups bin/benchfleet $(BENCH_FLAGS)

bench-audit: build
	@scripts/install postgresql
	go build -C test -o ../bin/benchaudit ./benchaudit
	bin/benchaudit $(BENCH_FLAGS)

bench-python: build .tools/python/.installed
	@scripts/install postgresql python3
	scripts/with-cgroups scripts/scratch-dev env PYTHONPATH=sdk/python/src '$(PYTHON)' -B sdk/python/bench.py $(BENCH_FLAGS)

lint generate: export PATH := $(TOOLS)/bin:$(TOOLS)/conda/bin:$(PATH)

# A cache shared between checkouts reports one's findings in another.
lint: export GOLANGCI_LINT_CACHE := $(TOOLS)/cache
lint: tools .tools/bin/promtool .tools/python/.installed
	golangci-lint run --build-tags guest,soak,chaos ./... ./test/...
	for module in . test tools; do GOWORK=off go mod tidy -C $$module -diff; done
	cd proto && buf lint && buf format --diff --exit-code
	scripts/check-generated
	ruff check $(call sources,'*.py')
	ruff format --check $(call sources,'*.py')
	mypy --strict $(call sources,'*.py' ':!:sdk' ':!:examples')
	mypy --strict --python-version 3.10 --python-executable '$(PYTHON)' $(call sources,'sdk/*.py' 'examples/*.py')
	biome ci --error-on-warnings $(call sources,'*.cjs' '*.js' '*.css')
	'$(TOOLS)/conda/node_modules/.bin/tsc' --noEmit --strict --checkJs --target es2022 --module node16 --typeRoots '$(TOOLS)/conda/node_modules/@types' $(call sources,'*.cjs' '*.js' ':!:*_test.cjs')
	SANDQ_USER=1 SANDQ_DATABASE_PASSWORD=unused POSTGRES_PASSWORD=unused docker-compose --file deploy/compose.yaml --profile init config --quiet
	promtool test rules deploy/alerts_test.yml
	shellcheck $(call sources,scripts .ci/run test/guest/boot test/guest/init deploy/push deploy/receive '*.sh')

generate: tools
	cd proto && buf format --write && buf generate

cross-build:
	CGO_ENABLED=0 GOOS=linux GOARCH=arm64 go build ./...
	CGO_ENABLED=0 GOOS=darwin GOARCH=arm64 go build -o /dev/null ./cmd/sandq
	CGO_ENABLED=0 GOOS=windows GOARCH=amd64 go build -o /dev/null ./cmd/sandq

tools: .tools/conda/.installed .tools/bin/.installed

.tools/conda/.installed: tools/environment.yml
	@command -v micromamba >/dev/null || { \
		echo 'The linters are installed with micromamba, which is missing. It is one file to put on your PATH:'; \
		echo 'https://mamba.readthedocs.io/en/latest/installation/micromamba-installation.html'; exit 1; } >&2
	rm -rf .tools/conda
	micromamba create --yes --quiet --prefix '$(TOOLS)/conda' --file $<
	PATH='$(TOOLS)/conda/bin':$$PATH npm install --silent --prefix '$(TOOLS)/conda' --no-save typescript@5.9.3 @types/node@20.19.0
	touch $@

.tools/mcp/.installed: .tools/conda/.installed
	PATH='$(TOOLS)/conda/bin':$$PATH npm install --silent --prefix '$(TOOLS)/mcp' --no-save @modelcontextprotocol/sdk@1.32.3 @modelcontextprotocol/client@2.6.0
	touch $@

.tools/python/.installed: tools/python.yml | .tools/conda/.installed
	rm -rf .tools/python
	micromamba create --yes --quiet --prefix '$(TOOLS)/python' --file $<
	touch $@

# Installing the package would also set up a server.
.tools/bin/promtool: | .tools/bin/.installed
	draft=$$(mktemp -d); trap 'rm -rf "$$draft"' EXIT; cd "$$draft"; \
		'$(CURDIR)/scripts/apt-here' apt-get download prometheus; dpkg -x prometheus_*.deb tree; mv tree/usr/bin/promtool '$(CURDIR)/$@'

.tools/bin/.installed: tools/go.mod tools/go.sum
	GOWORK=off GOBIN='$(TOOLS)/bin' go install -C tools tool
	touch $@
