PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-extras lint docs bench

$(VENV)/.installed: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet "pip>=25.1"
	$(BIN)/python -m pip install --quiet --editable ".[plot]"
	touch $@

# One stamp for each dependency group in pyproject.toml.
$(VENV)/.group-%: $(VENV)/.installed
	$(BIN)/python -m pip install --quiet --group $*
	touch $@

demo: $(VENV)/.installed
	$(BIN)/python examples/casino.py

test: $(VENV)/.group-test
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --quiet -m "not extras"

# The GPU kernels (under Triton's interpreter where there is no GPU) and a real local cluster.
test-extras: $(VENV)/.group-test
	$(BIN)/python -m pip install --quiet --editable ".[cluster,gpu]"
	$(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --quiet -m extras

lint: $(VENV)/.group-lint $(VENV)/.group-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.group-docs
	$(BIN)/mkdocs build --strict --quiet

bench: $(VENV)/.group-bench $(VENV)/.group-test
	set -e; for script in benchmarks/[a-z]*.py; do echo "== $$script"; $(BIN)/python $$script; done
