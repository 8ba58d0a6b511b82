PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-hosts

demo: .venv/ready
	@$(BIN)/comms demo

test: .venv/ready
	$(BIN)/pytest -q -n 4

test-hosts: .venv/ready
	tests/hosts/run.sh -q $(ARGS)

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict comms broker ui

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
