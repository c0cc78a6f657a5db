# One setting for every build, so that they all share compiled packages.
export CGO_ENABLED ?= 0

CONTROLLER_GEN := go tool -modfile=test/tools/generate/go.mod controller-gen
GOLANGCI_LINT  := go tool -modfile=test/tools/lint/go.mod golangci-lint
GENERATED      := internal/slim/zz_generated.deepcopy.go config/rbac/role.yaml

.PHONY: help build demo sandbox cluster test unit e2e bench lint generate check-generated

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
	go test ./api/... ./cmd/... ./internal/... ./test/cmd/... ./test/sandbox/...

e2e: cluster ## Run the suites on a local cluster. GINKGO takes flags, such as --focus=preempt.
	go tool ginkgo run --procs=6 --keep-going --timeout=30m $(GINKGO) ./test/integration ./test/e2e/...

bench: ## Time planning, the gate and intake on a ladder of sizes.
	go test -run '^$$' -bench . -benchmem ./internal/...

lint: ## Run golangci-lint and go vet.
	$(GOLANGCI_LINT) run ./...
	go vet ./...

generate: ## Write the generated files.
	$(CONTROLLER_GEN) object paths=./internal/slim
	$(CONTROLLER_GEN) rbac:roleName=tekqueue-controller paths=./internal/controller output:rbac:dir=config/rbac

check-generated: generate ## Fail if a generated file or go.mod is out of date.
	git diff --exit-code -- $(GENERATED)
	go mod tidy -diff
