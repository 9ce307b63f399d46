PYTHON ?= python3
BIN := .venv/bin
SOURCE := simulator markets agents scenarios

.PHONY: demo test test-all lint docs bench reproduce

demo: .venv/installed
	$(BIN)/python -m gavelsim.scenarios.demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto -m "not slow"

test-all: .venv/installed-dev
	$(BIN)/pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy $(SOURCE:%=-p gavelsim.%)
	$(BIN)/lint-imports --no-logo

docs: .venv/installed-dev
	NO_MKDOCS_2_WARNING=1 $(BIN)/mkdocs build --strict

bench: .venv/installed-dev
	$(BIN)/python benchmarks/run.py $(ARGS)

reproduce: .venv/installed
	PYTHONPATH=tests $(BIN)/python -m reproduce docs/background/reproduced.md

$(BIN)/pip:
	$(PYTHON) -m venv .venv

# A strict editable install links each file, so that mypy and editors find it. A new file changes its
# folder's date, and so installs again.
INSTALL := $(BIN)/pip install --quiet --config-settings editable_mode=strict --editable
LAYOUT := setup.cfg $(shell find $(SOURCE) -type d -not -name __pycache__)

.venv/installed: $(LAYOUT) | $(BIN)/pip
	$(INSTALL) .
	touch $@

.venv/installed-dev: $(LAYOUT) | $(BIN)/pip
	$(INSTALL) ".[dev]"
	touch $@ .venv/installed
