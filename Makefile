# Everything here but `console` needs only Go and make. Pinned tools are built on first use.

# One set of flags for every target, so that each package is compiled once.
export CGO_ENABLED ?= 0
export GOFLAGS := -trimpath $(filter-out -trimpath,$(GOFLAGS))

TOOLS    := .cache/bin
MODULES  := cmd gen internal $(wildcard services/*)
PACKAGES := $(MODULES:%=./%/...)
COMMANDS := $(patsubst %/main.go,./%,$(wildcard cmd/*/main.go))
VERSION  := $(shell sed -n 's/^const Version = "\(.*\)"/\1/p' internal/build/build.go)

PLATFORMS    ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
FUZZ         ?= .
FUZZTIME     ?= 10s
VICTORIALOGS := v1.52.2
CHDB         := 4.6.0

.PHONY: build run console test test-cluster lint lint-go lint-api generate generate-api fuzz bench bench-clickhouse bench-agent dist clean help

build: ## Build the binaries into bin/
	go build -o bin/ $(COMMANDS)

run: ## Serve from ./data on 127.0.0.1:3100; ARGS adds flags
	go build -o bin/ ./cmd/kerf
	exec bin/kerf serve $(ARGS)

# The end-to-end tests build the binaries, which Go's test cache cannot see.
test: ## Run the tests that need only Go
	go test $(PACKAGES)
	go test -count=1 ./test/...

test-cluster: ## Install Kafka, PostgreSQL and SeaweedFS, and run the tests that need them (Linux)
	scripts/install-servers.sh
	go test -count=1 -tags cluster $(ARGS) $(wildcard ./test/backends ./test/cluster)

lint: lint-go lint-api ## Lint the Go code and the protobuf contracts

lint-go: $(TOOLS)/golangci-lint
	$(TOOLS)/golangci-lint run $(PACKAGES) ./test/...

lint-api: $(TOOLS)/buf
	$(TOOLS)/buf lint
	$(TOOLS)/buf format --diff --exit-code

generate: generate-api ## Regenerate gen/ and the settings page, and tidy every module
	scripts/tidy.sh
	go test ./cmd/internal/cli -run TestSettingsPageIsCurrent -update

generate-api: $(TOOLS)/buf
	$(TOOLS)/buf format --write
	rm -rf gen/kerf
	PATH="$(CURDIR)/$(TOOLS):$$PATH" $(TOOLS)/buf generate

console: $(TOOLS)/buf ## Rebuild the console's committed files from its TypeScript and api/; needs Node.js
	export PATH="$(CURDIR)/$(TOOLS):$$PATH" && cd services/console/web && \
		npm ci --ignore-scripts --no-audit --no-fund && npm run generate && npm run build

fuzz: ## Run each fuzz test whose name matches FUZZ for FUZZTIME
	scripts/fuzz.sh '$(FUZZ)' '$(FUZZTIME)' $(MODULES)

bench: $(TOOLS)/victoria-logs ## Compare with VictoriaLogs (Linux); ARGS adds flags, such as -lines 1000000
	go build -o bin/ ./cmd/kerf
	go run ./test/bench $(ARGS) \
		'kerf=bin/kerf serve --data-dir {dir} --listen 127.0.0.1:{port}' \
		'victorialogs=$(TOOLS)/victoria-logs -storageDataPath={dir} -httpListenAddr=127.0.0.1:{port}' $(PEERS)

bench-clickhouse: .cache/chdb ## The same with ClickHouse as a second peer; needs Python
	$(MAKE) bench PEERS="'clickhouse=.cache/chdb/bin/python test/bench/clickhouse/serve.py test/bench/clickhouse/mixed.sql {dir} {port}'"

bench-agent: $(TOOLS)/vlagent ## Compare kerf-agent with VictoriaLogs' vlagent, and measure it idle (Linux)
	PATH="$(CURDIR)/$(TOOLS):$$PATH" go test -tags external -run '^$$' -bench . -benchtime 1x $(ARGS) ./test/agent

dist: $(TOOLS)/nfpm ## Build archives, Debian packages and checksums for PLATFORMS into dist/
	NFPM=$(TOOLS)/nfpm COMMANDS='$(COMMANDS)' scripts/dist.sh $(VERSION) $(PLATFORMS)

clean: ## Remove what was built; data/ stays
	rm -rf bin dist .cache

help: ## List these targets
	@sed -n 's/^\([a-z]*\):.*## /\1\t/p' Makefile

# Each folder under tools/ is a module that pins tools.
build-tools = GOWORK=off GOBIN="$(CURDIR)/$(TOOLS)" go install -C $(<D) -ldflags=-w tool && touch $@

$(TOOLS)/buf: tools/gen/go.mod
	$(build-tools)

$(TOOLS)/golangci-lint: tools/lint/go.mod
	$(build-tools)

$(TOOLS)/nfpm: tools/dist/go.mod
	$(build-tools)

# With cgo if there is a C compiler, as its makers release it.
$(TOOLS)/victoria-logs $(TOOLS)/vlagent: Makefile
	CGO_ENABLED= GOBIN="$(CURDIR)/$(TOOLS)" go install github.com/VictoriaMetrics/VictoriaLogs/app/$(@F)@$(VICTORIALOGS) && touch $@

.cache/chdb:
	python3 -m venv $@.tmp && $@.tmp/bin/pip install chdb==$(CHDB) && mv $@.tmp $@
