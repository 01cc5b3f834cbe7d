PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin

# DVC finds the stages' commands through the PATH.
export PATH := $(BIN):$(PATH)

.PHONY: run test lint install

run: install
	"$(BIN)/dvc" repro

test: install
	"$(BIN)/pytest" -n 2 --dist loadfile

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy" src
	"$(BIN)/lint-imports"

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --constraint constraints.txt --editable ".[dev]"
	touch $@
