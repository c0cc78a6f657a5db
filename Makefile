# One setting for every build, so that they all share compiled packages.
export CGO_ENABLED ?= 0

CONTROLLER_GEN := go tool -modfile=test/tools/generate/go.mod controller-gen
GOLANGCI_LINT  := go tool -modfile=test/tools/lint/go.mod golangci-lint
KUSTOMIZE      := go tool -modfile=test/tools/dist/go.mod kustomize
HELM           := go tool -modfile=test/tools/dist/go.mod helm
KO             := go tool -modfile=test/tools/image/go.mod ko
GENERATED      := internal/slim/zz_generated.deepcopy.go config/rbac/role.yaml config/chart/templates

export VERSION ?= 0.0.0-dev
IMAGE          ?= ghcr.io/tekqueue/tekqueue
PLATFORMS      ?= $(shell go env GOOS)/$(shell go env GOARCH)
DIST           ?= dist

.PHONY: help build demo sandbox cluster test unit e2e soak race bench dist image lint generate check-generated

help: ## List the targets.
	@awk -F ':.*## ' '/^[a-z0-9-]+:.*## / {printf "%-16s %s\n", $$1, $$2}' Makefile

build: ## Build bin/tekqueue.
	go build -o bin/tekqueue ./cmd/tekqueue

demo: ## Queue multi-arch builds on a local cluster, and show where each task ran.
	@go build -o bin/sandbox ./test/cmd/sandbox && exec bin/sandbox demo

sandbox: ## Keep a local cluster up, with tekqueue running, until Ctrl-C.
	@go build -o bin/sandbox ./test/cmd/sandbox && exec bin/sandbox up

cluster: ## Build the local cluster's programs, once.
	@go build -o bin/sandbox ./test/cmd/sandbox && exec bin/sandbox build

test: unit e2e ## Run every test.

unit: ## Run the tests that need no cluster.
	go test $$(go list ./... | grep -v -e /test/e2e/ -e /test/integration)

e2e: cluster ## Run the suites on a local cluster. GINKGO takes flags, such as --focus=preempt.
	go tool ginkgo run --procs=6 --keep-going --timeout=30m $(GINKGO) ./test/integration ./test/e2e/...

soak: cluster ## Put 500 runs through random faults. SOAK_SEED picks others.
	SOAK_RUNS=500 go tool ginkgo run -v --timeout=2h ./test/e2e/soak

race: cluster ## Run the unit and integration tests under the race detector, which needs a C compiler.
	CGO_ENABLED=1 go test -race ./api/... ./internal/...
	CGO_ENABLED=1 GOFLAGS="$(GOFLAGS) -race" GORACE=halt_on_error=1 go test -count=1 ./test/integration

bench: cluster ## Compare with tekton-kueue, whose binary PEER names. BENCH takes flags, such as -repeats=1.
	go test -run '^$$' -bench . ./internal/... ./test/corpus
	go build -o bin/bench ./test/cmd/bench && exec bin/bench -peer='$(PEER)' $(BENCH)

dist: ## Build the binaries for PLATFORMS, the manifests and the chart into dist/.
	for platform in $(PLATFORMS); do \
		dir=$(DIST)/$${platform%/*}-$${platform#*/}; \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} go build -o $$dir/tekqueue \
			-ldflags '-s -w -X github.com/tekqueue/tekqueue/internal/cli.version=$(VERSION)' ./cmd/tekqueue || exit; \
		ln -sf tekqueue $$dir/kubectl-tekqueue; ln -sf tekqueue $$dir/tkn-tekqueue; \
	done
	$(KUSTOMIZE) build config/default -o $(DIST)/tekqueue.yaml
	$(KUSTOMIZE) build config/base -o $(DIST)/tekqueue-no-policies.yaml
	rm -rf $(DIST)/chart && cp -r config/chart $(DIST)/chart
	sed -i.bak 's|ghcr.io/tekqueue/tekqueue:dev|$(IMAGE):$(VERSION)|; s|ghcr.io/tekqueue/tekqueue:|$(IMAGE):|' $(DIST)/*.yaml $(DIST)/chart/templates/*.yaml
	rm $(DIST)/*.bak $(DIST)/chart/templates/*.bak
	$(HELM) package $(DIST)/chart --version $(VERSION) --app-version $(VERSION) --destination $(DIST)
	rm -r $(DIST)/chart

image: ## Build the multi-arch image with ko, and push it to IMAGE. KO_FLAGS takes flags.
	KO_DOCKER_REPO=$(IMAGE) $(KO) build --bare --tags $(VERSION) $(KO_FLAGS) ./cmd/tekqueue

lint: ## Run golangci-lint and go vet.
	$(GOLANGCI_LINT) run ./...
	go vet ./...

generate: ## Write the generated files.
	$(CONTROLLER_GEN) object paths=./internal/slim
	$(CONTROLLER_GEN) rbac:roleName=tekqueue-controller paths=./internal/controller output:rbac:dir=config/rbac
	go run ./hack/chart

check-generated: generate ## Fail if a generated file or go.mod is out of date.
	git diff --exit-code -- $(GENERATED)
	go mod tidy -diff
