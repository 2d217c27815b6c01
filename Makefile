PYTHON ?= python3
VENV ?= .venv
BIN = $(VENV)/bin
# Compiling afterwards spares pip a second copy of the dependencies, for the build.
INSTALL = FIDEX_PRECOMPILE=0 $(BIN)/python -m pip install --quiet -e

.PHONY: demo test lint

demo: $(VENV)/.base
	$(BIN)/fidex demo

test: $(VENV)/.dev
	$(BIN)/python -m pytest -q -n auto --maxprocesses 4 --dist loadfile

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports --no-cache
	$(BIN)/mypy

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	-$(BIN)/fidex compile
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[dev]"
	-$(BIN)/fidex compile
	touch $@ $(VENV)/.base
