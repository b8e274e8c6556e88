PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint gpu-check

demo: .venv/.installed
	$(BIN)/mg2rag demo

test: .venv/.installed-dev
	$(BIN)/pytest

lint: .venv/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Downloads nothing, so it also runs on an offline host, in the environment that is there.
GPU_PYTHON = $(firstword $(wildcard $(BIN)/python) $(PYTHON))
gpu-check: export PYTHONPATH := $(CURDIR):$(PYTHONPATH)
gpu-check:
	@$(GPU_PYTHON) -c "import sys, torch; torch.cuda.is_available() or sys.exit('torch sees no CUDA device')"
	$(GPU_PYTHON) -m pytest -k cuda tests/nn tests/retrieval/test_gpu_path.py tests/retrieval/test_paper.py \
		tests/retrieval/test_pinned.py
	$(GPU_PYTHON) eval/speed --device cuda --documents 100000 --sections search layer propagation dense

$(BIN)/python:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --upgrade pip

.venv/.installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable .
	touch $@

.venv/.installed-dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --editable ".[dev]"
	touch $@ .venv/.installed
