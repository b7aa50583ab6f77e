PYTHON ?= python3
BIN := .venv/bin
PYTEST := STREAMGUARD_TEST_PEERS=$(CURDIR)/.peers $(BIN)/pytest
PARALLEL := -n 2 --dist worksteal

.PHONY: demo test test-slow test-all lint peers speed

demo: .venv/installed
	$(BIN)/streamguard demo $(ARGS)

# Tests that depend on real time run apart from the others, or a busy machine would make their decisions late.
test: .venv/dev .peers/installed
	$(PYTEST) -m "not slow and not realtime" $(PARALLEL)
	$(PYTEST) -m "not slow and realtime"

test-slow: .venv/dev .peers/installed
	$(PYTEST) -m "slow and not realtime" $(PARALLEL)
	$(PYTEST) -m "slow and realtime and not alone" $(PARALLEL)
	$(PYTEST) -m "slow and alone"

test-all: test test-slow

lint: .venv/dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

peers: .peers/installed

speed: .peers/installed
	.peers/bin/python benchmarks/speed.py

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e .
	touch $@

.venv/dev: pyproject.toml constraints.txt | $(BIN)/python
	$(BIN)/pip install -q -c constraints.txt -e ".[dev]"
	touch $@ .venv/installed

.peers/installed: $(wildcard benchmarks/peers/*.*) | .venv/dev
	$(BIN)/python benchmarks/peers/install.py
	touch $@
