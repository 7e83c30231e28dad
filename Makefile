PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PEERS := .venv-bench

.PHONY: demo test test-models test-install lint fuzz bench compare

demo: $(VENV)/.dev
	$(BIN)/python examples/demo.py

test: $(VENV)/.dev
	$(BIN)/lit -v .
	$(BIN)/pytest -q -n auto

# These download pretrained models.
test-models: $(VENV)/.models
	$(BIN)/pytest -q -m models

# These install a wheel of the checkout, and its last commit from git, in new environments.
test-install: $(VENV)/.dev
	$(BIN)/pytest -q -m install

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache --no-logo

# Compares generated programs of three grammars with CPython: compiled whole, and then with statements
# that only the interpreter can run, which the GPU refuses.
# FUZZ="--grammar objects --start 7000 --count 100" picks one grammar, and other seeds.
fuzz: $(VENV)/.dev
	$(BIN)/python test/fuzz/run.py --reduce $(FUZZ)
	$(if $(findstring gpu,$(FUZZ)),,$(BIN)/python test/fuzz/run.py --reduce --interpreted $(FUZZ))

# Measures everything, and writes the figures into docs/performance.md.
bench: $(VENV)/.models $(PEERS)/.installed
	$(BIN)/python benchmarks/everything.py

# Times the working tree against BASE=<commit>, and fails if it is more than 5% slower.
# ONLY='dense|distilgpt2' picks cases by a regex.
compare: $(VENV)/.models
	$(BIN)/python benchmarks/compare.py '$(or $(BASE),$(error name a commit: make compare BASE=<commit>))' '$(value ONLY)'

$(PEERS)/.installed: benchmarks/peers/requirements.txt
	$(PYTHON) -m venv $(PEERS)
	$(PEERS)/bin/python -m pip install -q -r $<
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# One stamp for each extra of pyproject.toml.
$(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
