PYTHON ?= python3
BIN := .venv/bin
PYTEST := STREAMGUARD_TEST_PEERS=$(CURDIR)/.peers $(BIN)/pytest -n 2 --dist loadfile

.PHONY: demo test test-all lint peers speed

demo: .venv/installed
	$(BIN)/streamguard demo $(ARGS)

test: .venv/dev .peers/installed
	$(PYTEST) -m "not slow" $(ARGS)

test-all: .venv/dev .peers/installed
	$(PYTEST) $(ARGS)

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
