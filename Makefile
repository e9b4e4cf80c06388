PYTHON ?= python3
BIN := .venv/bin
QUICK := tests/test_layers.py tests/base tests/findings tests/repo tests/shell tests/suites

.PHONY: demo quick test lint e2e tools compat soak bench bench-growth bench-spend bench-tree cheats replay

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[test,dev,nickel]'
	touch $@

demo: .venv/ready
	$(BIN)/ontoref-hook demo

quick: .venv/ready
	$(BIN)/pytest --quiet --numprocesses 2 $(PYTEST) $(QUICK)

test: .venv/ready
	$(BIN)/pytest --quiet --numprocesses 4 $(PYTEST)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

e2e: .venv/ready
	tests/e2e/prepare.sh
	$(BIN)/pytest --quiet --numprocesses 3 $(PYTEST) tests/e2e

tools: .venv/ready
	tests/tools/prepare.sh
	$(BIN)/pytest --quiet --numprocesses 3 $(PYTEST) tests/tools

compat: .venv/ready
	.ci/compat $(COMPAT)

soak: .venv/ready
	$(BIN)/python -m benchmarks.soak $(SOAK)

bench: .venv/ready
	$(BIN)/python -m benchmarks.speed $(BENCH)

bench-growth: .venv/ready
	$(BIN)/python -m benchmarks.growth $(BENCH)

bench-spend: .venv/ready
	$(BIN)/python -m benchmarks.spend $(BENCH)

bench-tree: .venv/ready
	$(BIN)/python -m benchmarks.large_tree $(BENCH)

cheats: .venv/ready
	tests/tools/prepare.sh
	$(BIN)/python -m benchmarks.cheats

replay: .venv/ready
	$(BIN)/python -m benchmarks.replay $(REPLAY)
