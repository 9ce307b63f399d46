PYTHON ?= python3
BIN := .venv/bin
LOWEST := .venv-lowest
SOURCE := simulator markets agents scenarios

.PHONY: demo test test-all test-lowest lint docs bench reproduce

demo: .venv/installed
	$(BIN)/python -m gavelsim.scenarios.demo

test: .venv/installed-dev
	$(BIN)/pytest -q -n auto -m "not slow"

test-all: .venv/installed-dev
	$(BIN)/pytest -q -n auto

test-lowest: $(LOWEST)/installed
	$(LOWEST)/bin/pytest -q $(or $(ARGS),-n auto -m "not slow")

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
	PYTHONPATH=tests $(BIN)/python -m reproduce docs/background/reproduced.md $(ARGS)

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

# The floors in setup.cfg are pinned first, so that no test tool can raise one.
$(LOWEST)/installed: $(LAYOUT)
	$(PYTHON) -m venv $(LOWEST)
	$(LOWEST)/bin/pip install --quiet uv
	$(LOWEST)/bin/uv pip compile --quiet --python $(LOWEST) --resolution lowest-direct --no-deps setup.cfg \
		> $(LOWEST)/floors.txt
	$(LOWEST)/bin/uv pip install --quiet --python $(LOWEST) --constraints $(LOWEST)/floors.txt \
		--config-settings-package gavelsim:editable_mode=strict --editable ".[test]"
	touch $@
