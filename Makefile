CACHE ?= $(or $(XDG_CACHE_HOME),$(HOME)/.cache)/brine
TOOLS := $(CACHE)/tools
GOLANGCI_VERSION := 2.12.2
GOLANGCI := $(TOOLS)/golangci-lint-$(GOLANGCI_VERSION)
ACTIONLINT_VERSION := 1.7.12
ACTIONLINT := $(TOOLS)/actionlint-$(ACTIONLINT_VERSION)
NFPM_VERSION := 2.45.2
NFPM := $(TOOLS)/nfpm-$(NFPM_VERSION)
PROGRAMS := salt salt-master salt-minion salt-api salt-key salt-run salt-call salt-cp

PREFIX ?= /usr/local
VERSION := $(shell daemons/packaging/version.sh)
PKGS ?= ./...
FUZZTIME ?= 30s
export RAPID_SEED ?= 1
# Its cache holds absolute paths, and gives false findings when checkouts share it.
export GOLANGCI_LINT_CACHE ?= $(CACHE)/lint$(CURDIR)
# Go turns cgo off when it finds no C compiler, and then hides why the build fails.
export CGO_ENABLED := 1
# Leaves out a codec of gin's that Brine does not use, which is large and slow to compile.
export GOFLAGS := $(shell go env GOFLAGS 2>/dev/null) -tags=nomsgpack

# The race detector's build compiles everything again, and much of that time goes
# to optimising SQLite and to debugging data.
QUICK := CGO_CFLAGS=-O0 GOFLAGS="$(GOFLAGS) -gcflags=all=-dwarf=false"

SALT_3008 := salt-3008.6
SALT_3006 := salt-3006.30
SALT_ENV := BRINE_SALT_3008="$(CACHE)/$(SALT_3008)" BRINE_SALT_3006="$(CACHE)/$(SALT_3006)" BRINE_PEPPER="$(CACHE)/pepper"
PYTHON_CHILD := daemons/internal/pyhost/child
PYTHON_FILES = $(shell find . -name '*.py' -not -path './.*' -not -path './$(PYTHON_CHILD)/*' -not -path '*/testdata/*' -not -name 'test_*.py')

.PHONY: build install uninstall dist dist-check dist-trial portable nfpm test lint conformance fuzz soak monitoring bench demo help clean golangci-lint actionlint python-tools python-salt $(SALT_3008) $(SALT_3006) pepper

build: ## Build bin/brine and its Salt-named links
	@.ci/packages.sh build
	@# The tag leaves out a codec of gin that nothing uses and that is a quarter of the binary.
	go build -ldflags "-X github.com/brine/brine/daemons/internal/version.Brine=$(VERSION)" -o bin/brine ./daemons/brine
	@for name in $(PROGRAMS); do [ -L bin/$$name ] || ln -sf brine bin/$$name || exit; done

# Under sudo it takes what the user has built: root may have no Go, and should leave no files here.
install: $(if $(and $(SUDO_USER),$(wildcard bin/brine)),,build) ## Install beside Python Salt, and start nothing (PREFIX, DESTDIR)
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" daemons/packaging/install.sh install

uninstall: ## Remove what install put there (PREFIX, DESTDIR)
	PREFIX="$(PREFIX)" DESTDIR="$(DESTDIR)" daemons/packaging/install.sh uninstall

dist: build nfpm ## Make the .deb, .rpm and tar archive in dist/ (VERSION, MAINTAINER)
	@VERSION="$(VERSION)" NFPM="$(NFPM)/bin/nfpm" daemons/packaging/dist.sh dist

dist-check: dist ## Install, run and remove the packages in a throwaway copy of this system
	@.ci/packages.sh test dist-check
	@VERSION="$(VERSION)" daemons/packaging/trial.sh quick dist

dist-trial: dist ## Install the .deb in a minimal Debian, and run a job there (SUITE, MIRROR)
	@.ci/packages.sh test dist-trial
	@VERSION="$(VERSION)" daemons/packaging/trial.sh clean dist

portable: ## Compile the packages free of cgo for macOS and Windows
	@.ci/packages.sh build
	@.ci/portable.sh

test: build ## Run the tests that need no Python Salt (PKGS, TESTFLAGS)
	@.ci/packages.sh build test
	BRINE_BIN="$(CURDIR)/bin" $(QUICK) go test -race -vet=off $(TESTFLAGS) $(PKGS)

lint: golangci-lint actionlint python-tools ## Check format, vet, lint, types and workflows
	@.ci/packages.sh build
	@files=$$("$$(go env GOROOT)/bin/gofmt" -l .) && [ -z "$$files" ] || { echo "gofmt objects to: $$files" >&2; exit 1; }
	go vet $(PKGS)
	go vet -tags conformance,formulas,nomsgpack $(PKGS)
	"$(GOLANGCI)/bin/golangci-lint" run $(PKGS)
	"$(ACTIONLINT)/bin/actionlint" .github/workflows/*.yml
	"$(TOOLS)/python/bin/ruff" check .
	"$(TOOLS)/python/bin/ruff" format --check .
	@# One run a file: but for the child's, the scripts stand alone, and two may share a name.
	@for file in $(PYTHON_CHILD) $(PYTHON_FILES); do echo "mypy --strict $$file"; "$(TOOLS)/python/bin/mypy" --strict "$$file" || exit; done

conformance: build python-salt pepper ## Run the tests against Python Salt (PKGS, RUN, TESTFLAGS, FORMULAS)
	@.ci/packages.sh build test $(if $(FORMULAS),formulas)
	BRINE_BIN="$(CURDIR)/bin" $(SALT_ENV) FORMULAS="$(FORMULAS)" conformance/run.sh $(PKGS)

fuzz: ## Run every fuzz target for FUZZTIME (PKGS)
	@.ci/packages.sh build
	go run ./fuzz/run -time $(FUZZTIME) $(PKGS)

SOAK_PEERS = $(foreach release,$(filter 3008 3006,$(MASTER) $(MINION) $(API) $(COMPARE)),$(SALT_$(release)))
CLUSTER = $(if $(SCENARIOS),$(findstring cluster,$(SCENARIOS)),cluster)

soak: build $(SOAK_PEERS) $(if $(CLUSTER),python-salt) ## Load the real programs, and fail on growth (DURATION, SCENARIOS, TRANSPORT, MASTER, MINION, API, COMPARE, RESULTS)
	@.ci/packages.sh test $(CLUSTER)
	@go build -o bin/soak ./soak
	@BRINE_BIN="$(CURDIR)/bin" $(SALT_ENV) exec bin/soak

monitoring: build $(SOAK_PEERS) ## Check the alerts and dashboard with a real Prometheus (STAY=1 watches a soak)
	@.ci/packages.sh test monitoring
	@go build -o bin/soak ./soak
	@BRINE_BIN="$(CURDIR)/bin" $(SALT_ENV) go run ./soak/monitoring bin/soak

bench: build $(if $(filter 1,$(ALONE) $(SMOKE)),,$(SALT_3008)) ## Measure Brine beside Python Salt (BENCHES, ROUNDS, TRANSPORT, MINIONS, ALONE, PROFILE, SMOKE)
	@.ci/packages.sh $(if $(filter 1,$(SMOKE)),,bench)
	@go build -o bin/bench ./soak/bench
	@BRINE_BIN="$(CURDIR)/bin" $(SALT_ENV) exec bin/bench

demo: build ## Show a master and three minions at work in a scratch folder (STAY=1 keeps them up)
	@BRINE_BIN="$(CURDIR)/bin" go run ./soak/demo

python-salt: $(SALT_3008) $(SALT_3006) ## Install the pinned Python Salt releases into the cache

$(SALT_3008) $(SALT_3006) pepper:
	@.ci/packages.sh build python conformance
	@conformance/python/install.sh conformance/python/$@.lock "$(CACHE)/$@"

python-tools:
	@.ci/packages.sh python
	@conformance/python/install.sh conformance/python/tools.lock "$(TOOLS)/python"

# Compiling it takes minutes, so conda-forge's build is taken where micromamba is at hand.
golangci-lint:
	@[ -x "$(GOLANGCI)/bin/golangci-lint" ] || \
		{ command -v micromamba >/dev/null && micromamba create -qy -p "$(GOLANGCI)" -c conda-forge golangci-lint=$(GOLANGCI_VERSION); } || \
		CGO_ENABLED=0 GOBIN="$(GOLANGCI)/bin" go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$(GOLANGCI_VERSION)

# It waits for golangci-lint, as two runs of micromamba would each read the whole index.
actionlint: golangci-lint
	@[ -x "$(ACTIONLINT)/bin/actionlint" ] || \
		{ command -v micromamba >/dev/null && micromamba create -qy -p "$(ACTIONLINT)" -c conda-forge actionlint=$(ACTIONLINT_VERSION); } || \
		CGO_ENABLED=0 GOBIN="$(ACTIONLINT)/bin" go install github.com/rhysd/actionlint/cmd/actionlint@v$(ACTIONLINT_VERSION)

# It runs for seconds, so its libraries are not worth optimising.
nfpm:
	@.ci/packages.sh build
	@[ -x "$(NFPM)/bin/nfpm" ] || GOGC=400 GOBIN="$(NFPM)/bin" \
		go install -gcflags='github.com/...=-N -l -dwarf=false' -ldflags='-s -w' github.com/goreleaser/nfpm/v2/cmd/nfpm@v$(NFPM_VERSION)

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  %-12s %s\n", $$1, $$2 }' Makefile

clean: ## Remove what was built, but not the cached tools and Python Salt
	rm -rf bin dist .mypy_cache .ruff_cache
