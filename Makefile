PYTHON ?= python3
BIN := .venv/bin

# Compiling every module of torch and transformers at install takes minutes, so Python caches those that get imported.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-light test-gpu lint

# The writer is a download of 270 MB. `make demo WRITER=` leaves it out.
WRITER ?= HuggingFaceTB/SmolLM2-135M

demo: .venv/package
	$(BIN)/python examples/demo.py --writer "$(WRITER)"

test: .venv/installed
	$(BIN)/python -m pytest -n 2 --dist worksteal

test-light:
	PYTHON=$(PYTHON) light/check.sh

# DEVICE is the accelerator unless it is given, as in DEVICE=cuda:1.
DEVICE ?= $(shell $(BIN)/python -c "import torch; print(torch.accelerator.current_accelerator(check_available=True) or '')")

test-gpu: .venv/installed
	@device="$(DEVICE)"; set -e; \
	if [ -z "$$device" ]; then echo "torch finds no CUDA or MPS device. DEVICE=cpu runs the same checks on the CPU." >&2; exit 1; fi; \
	TEST_DEVICE=$$device $(BIN)/python -m pytest tests/on_device

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

# PINS adds requirements, as in `make test PINS=transformers==5.18.0`, when .venv is first made.
.venv/package .venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --no-compile --editable "$(if $(filter %installed,$@),.[test],.)" $(PINS)
	touch $@
