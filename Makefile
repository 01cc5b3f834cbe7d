PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

# DVC finds the stages' commands through the PATH.
export PATH := $(BIN):$(PATH)

.PHONY: run test test-acceptance test-integration lint install

run: install
	"$(BIN)/dvc" repro

test: install
	"$(BIN)/pytest" -n 2 --dist loadfile --no-loadscope-reorder

test-acceptance: install
	"$(BIN)/pytest" tests/evaluation/test_acceptance.py

test-integration: export PATH := $(PATH):$(CURDIR)/.venv/seaweedfs/bin
test-integration: .venv/integration
	tests/integration/install.sh "$(CURDIR)/.venv/seaweedfs"
	"$(BIN)/pytest" -n 2 --dist loadfile tests/integration \
		-o faulthandler_timeout=600 -o faulthandler_exit_on_timeout=true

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
