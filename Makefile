PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-all lint docs install reference

demo: $(VENV)/.all
	$(BIN)/alignbase demo
	@echo "(First put the command on your PATH: . $(BIN)/activate)"

test: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup -m 'not slow'

test-all: $(VENV)/.dev
	$(BIN)/python -m pytest --numprocesses 2 --dist loadgroup

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

docs: $(VENV)/.dev
	$(BIN)/mkdocs build --strict

install: $(VENV)/.all

reference: $(VENV)/.all
	$(BIN)/python scripts/reference.py

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# The tests compare with mne-rsa and voxelwise_tutorials, but need none of the viewers that those ask for.
$(VENV)/.all $(VENV)/.dev: $(VENV)/.%: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[$*]'
	$(if $(filter dev,$*),$(BIN)/python -m pip install --quiet --no-deps --constraint constraints.txt mne-rsa voxelwise_tutorials)
	touch $(VENV)/.all $@
