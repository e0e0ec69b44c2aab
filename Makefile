# Every target sets up what it needs. Tools go into .tools/, which git ignores.

TARGET := $(abspath $(or $(CARGO_TARGET_DIR),target))
USER_PATH := $(PATH)
export PATH := $(CURDIR)/.tools/bin:$(CURDIR)/.tools/rust/bin:$(CURDIR)/.tools/python/bin:$(CURDIR)/node_modules/.bin:$(PATH)

# What the end-to-end harness reads.
export CHAMBERLAIN := $(TARGET)/debug/chamberlain
export COMPONENTS := $(TARGET)/components
export POSTGRES := $(CURDIR)/.tools/postgres
export OPENCODE_1 := $(CURDIR)/.tools/opencode-1/node_modules/.bin/opencode
export OPENCODE_2 := $(CURDIR)/.tools/opencode-2/node_modules/.bin/opencode

# Tests also wait, so one more than the cores keeps those busy.
export RUST_TEST_THREADS ?= $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
# A test's OpenCode lives for seconds, so Bun's optimising compilers cost more than they save.
test soak: export BUN_JSC_useFTLJIT := 0
test: export BUN_JSC_useDFGJIT := 0
# It would spend a third of its time on a catalog of models that the tests do not use.
test: export OPENCODE_MODELS_PATH := $(CURDIR)/tests/harness/empty-catalog.json

HARNESS_TOOLS := opencode-1 opencode-2 chromium node-tools test-programs runtime-programs nginx promtool postgres
IGNORED_TESTS_TOOLS := python-tools registry-programs mcp-conformance
LINT_TOOLS := python-tools node-tools cargo-deny

SOAK_SECONDS ?= 600
SOAK_SEED ?= 1

.PHONY: run build console components tools harness test-build test test-all demo demo-team demo-console screenshots bench soak fuzz lint reference package
.NOTPARALLEL:

# Serves with this checkout as a project. ARGS go to `chamberlain serve`.
run: build
	@USER_PATH='$(USER_PATH)' exec scripts/run $(ARGS)

build:
	@scripts/setup wasm
	cargo build --locked $(ALSO_BUILT)

# After a change in console/. The binary carries what this writes.
console:
	@scripts/setup node-tools
	scripts/bundle-console console/dist

# The examples, and the components that the tests install.
components:
	@scripts/setup wasm
	scripts/build-components '$(TARGET)'

# All that the tests and the linters download. It can run beside a build.
tools:
	@scripts/setup $(HARNESS_TOOLS) $(IGNORED_TESTS_TOOLS) $(LINT_TOOLS)

harness: build components
	@scripts/setup $(HARNESS_TOOLS)

# The host and its unit tests each keep one core busy, so they are compiled together.
test-build: ALSO_BUILT := --bins --tests
test-build: build components

# FILTER picks end-to-end tests by name.
test: test-build harness
	cargo test --locked --workspace --exclude chamberlain --exclude end-to-end --target-dir '$(TARGET)/guests'
	cargo test --locked --lib
	cargo test --locked --package end-to-end -- $(ALSO_RUN) $(FILTER)
	$(if $(FILTER),,STORE=postgres cargo test --locked --package end-to-end --test e2e -- schedules:: schedule_faults:: schedule_options::)

test-all:
	@scripts/setup $(IGNORED_TESTS_TOOLS)
	@$(MAKE) --no-print-directory test ALSO_RUN=--include-ignored

demo: build
	@scripts/setup opencode-1
	@cargo run --locked --quiet --package end-to-end --bin demo

demo-team: build
	@scripts/setup opencode-2 node-tools runtime-programs
	@cargo run --locked --quiet --package end-to-end --bin demo-team

demo-console: build components
	@scripts/setup opencode-2 node-tools runtime-programs
	@cargo run --locked --quiet --package end-to-end --bin demo-console

screenshots: build components
	@scripts/setup opencode-2 chromium node-tools runtime-programs
	@cargo run --locked --quiet --package end-to-end --bin demo-console -- '$(CURDIR)/docs/images'

bench: CHAMBERLAIN := $(TARGET)/release/chamberlain
bench: export CHAMBERLAIN_1_0_0 := $(TARGET)/1.0.0/target/release/chamberlain
bench: components
	@scripts/setup opencode-1 opencode-2 chromium node-tools runtime-programs postgres
	cargo build --locked --release
	scripts/build-released '$(TARGET)'
	cargo run --locked --quiet --package end-to-end --bin bench -- $(FILTER)

soak: harness
	cargo run --locked --quiet --package end-to-end --bin soak -- $(SOAK_SECONDS) $(SOAK_SEED) $(FILTER)

# A failure prints the shortest input that it has found.
fuzz: export FUZZ_CASES ?= 100000
fuzz: export FUZZ_SEED ?= $(shell date +%s)
fuzz:
	@scripts/setup wasm
	cargo test --locked --lib fuzz::
	cargo test --locked --package action-schedule fuzz::

lint:
	@scripts/setup wasm $(LINT_TOOLS)
	.ci/lint

reference: build
	home=$$(mktemp -d) && CHAMBERLAIN_HOME=$$home '$(CHAMBERLAIN)' reference > docs/actions.md && rmdir $$home

# The crate carries the committed workspace, from which its build script compiles the built-ins.
# Cargo packs no workspace's profile, so the release profile goes along as configuration.
package:
	git archive --output host/workspace.tar HEAD
	mkdir -p host/.cargo && sed -n '/^\[profile.release\]/,/^$$/p' Cargo.toml > host/.cargo/config.toml
	cargo package --locked --package chamberlain --no-verify --allow-dirty; status=$$?; rm host/workspace.tar host/.cargo/config.toml; exit $$status
