PYTHON ?= python3
BIN := .venv/bin

# Compiling every module of torch and transformers at install takes minutes, so Python caches those that get imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint

demo: .venv/installed
	$(BIN)/python examples/demo.py

test: .venv/installed
	$(BIN)/python -m pytest -n 2

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# PINS adds requirements, as in `make test PINS=transformers==5.18.0`, when .venv is first made.
.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[test]" $(PINS)
	touch $@
