ifeq ($(OS),Windows_NT) # With the shell of Git for Windows or MSYS2.
PYTHON ?= python
SCRIPTS := Scripts
else
PYTHON ?= python3
SCRIPTS := bin
endif
BIN := $(CURDIR)/.venv/$(SCRIPTS)

# DVC finds the stages' commands through the PATH.
export PATH := $(BIN):$(PATH)

.PHONY: run test test-docs test-acceptance test-integration test-lowest lint install

run: install
	"$(BIN)/dvc" repro

test: install
	"$(BIN)/pytest" -n 2 --dist loadfile --no-loadscope-reorder

test-docs: install
	"$(BIN)/pytest" -n 2 --dist loadfile tests/docs/examples

test-acceptance: install
	"$(BIN)/pytest" tests/evaluation/test_acceptance.py

test-integration: export PATH := $(PATH):$(CURDIR)/.venv/seaweedfs/bin
test-integration: .venv/integration
	tests/integration/install.sh "$(CURDIR)/.venv/seaweedfs"
	"$(BIN)/pytest" -n 2 --dist loadfile tests/integration \
		-o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true

# In an environment of its own, with each dependency at its lower bound in pyproject.toml.
test-lowest: LOWEST := .venv/lowest
test-lowest:
	$(PYTHON) -m venv --clear $(LOWEST)
	sed -nE 's/^    "([a-z0-9.-]+)>=([0-9.]+).*/\1==\2/p' pyproject.toml > $(LOWEST)/bounds.txt
	$(LOWEST)/$(SCRIPTS)/python -m pip install --quiet --constraint $(LOWEST)/bounds.txt --editable ".[dev]"
	$(LOWEST)/$(SCRIPTS)/pytest -n 2 --dist loadfile

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" src
	"$(BIN)/lint-imports"

# An editable install has no bytecode, and where Python may write none it would compile at each start.
install: .venv/installed
	@"$(BIN)/python" -m compileall -q src

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@

.venv/integration: .venv/installed
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable ".[integration]"
	touch $@
