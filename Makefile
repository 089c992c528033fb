PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALLED_DEV := .venv/installed-dev
GENERATED := clients/python
NODE := clients/node

.PHONY: run test test-lowest test-newest chaos bench lint node proto proto-check

$(INSTALLED): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(INSTALLED_DEV): $(INSTALLED)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

# Runs the example flow against a small flaky service. Run it twice to see a cache hit.
run: $(INSTALLED)
	@$(BIN)/python examples/quickstart/demo.py

# Tests that need a program which is not installed are skipped. .ci/run installs them all.
# Many wait for a lease or a process, so three workers keep two cores busy.
test: lint proto-check $(if $(shell command -v npm),node)
	$(BIN)/pytest --numprocesses 3 --dist worksteal -m 'not control'

QUICK_TESTS = $(shell grep -v '^\#' tests/quick.txt)
TEST_TOOLS = $(shell grep -E '^(aiosmtpd|hypothesis|pytest.*|trustme)==' constraints.txt)
PRODUCT := --editable '.[postgres,mysql,tracing]'

# The lowest version of each dependency that pyproject.toml allows.
test-lowest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/lowest
	$(BIN)/uv pip install --quiet --python .tools/lowest --resolution lowest-direct $(PRODUCT)
	$(BIN)/uv pip install --quiet --python .tools/lowest $(TEST_TOOLS)
	.tools/lowest/bin/pytest --quiet --numprocesses 2 $(QUICK_TESTS)

# Give the newest Python as NEWEST_PYTHON=PATH.
test-newest: $(INSTALLED)
	$(BIN)/uv venv --quiet --clear --python $(NEWEST_PYTHON) .tools/newest
	$(BIN)/uv pip install --quiet --python .tools/newest --constraint constraints.txt \
		$(PRODUCT) $(TEST_TOOLS)
	.tools/newest/bin/pytest --quiet --numprocesses 2 $(QUICK_TESTS)

# Kills, freezes and cuts off real processes under load. SEED=N gives other faults.
chaos: $(INSTALLED_DEV)
	$(BIN)/pytest --quiet -m control tests/chaos
	$(BIN)/pytest --quiet --capture=no tests/chaos/full.py

# docs/performance.md says what these measure. POSTGRES=URL adds that store where it applies.
bench: $(INSTALLED) node
	$(BIN)/python benchmarks/speed.py
	$(BIN)/python benchmarks/features.py
	$(BIN)/python benchmarks/scale.py
	$(BIN)/python benchmarks/operating.py
	$(if $(POSTGRES),$(BIN)/python benchmarks/operating.py --postgres '$(POSTGRES)')
	$(BIN)/python benchmarks/interfaces.py $(if $(POSTGRES),--postgres '$(POSTGRES)')

$(NODE)/node_modules: $(NODE)/package-lock.json
	cd $(NODE) && npm ci --ignore-scripts --no-audit --no-fund
	touch $@

node: $(NODE)/node_modules
	cd $(NODE) && npm run --silent lint && npm run --silent build

lint: $(INSTALLED_DEV)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

# Writes the Python code for proto/.
proto: $(INSTALLED_DEV)
	PATH="$(CURDIR)/$(BIN):$$PATH" python -m grpc_tools.protoc --proto_path=proto \
		--python_out=$(GENERATED) --grpc_python_out=$(GENERATED) \
		--mypy_out=quiet:$(GENERATED) --mypy_grpc_out=quiet:$(GENERATED) proto/surefoot/v1/*.proto

proto-check: $(INSTALLED_DEV)
	$(BIN)/buf lint proto
	$(BIN)/buf format --diff --exit-code proto
	fresh=$$(mktemp -d) && trap 'rm -r "$$fresh"' EXIT && $(MAKE) --silent proto GENERATED="$$fresh" \
		&& diff -r -x __init__.py -x __pycache__ "$$fresh/surefoot/v1" $(GENERATED)/surefoot/v1
