PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/installed
INSTALLED_DEV := .venv/installed-dev
GENERATED := clients/python

.PHONY: run test chaos lint proto proto-check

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

test: lint proto-check
	$(BIN)/pytest --numprocesses 2

# Kills, freezes and cuts off real processes under load. SEED=N gives other faults.
chaos: $(INSTALLED_DEV)
	$(BIN)/pytest --quiet --capture=no tests/chaos/full.py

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
