PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs test-hosts test-net test-git test-installs soak mutants bench

demo: .venv/ready
	@$(BIN)/comms demo

test: .venv/ready
	$(BIN)/pytest -q -rs -n 4 --dist worksteal

test-hosts: .venv/ready
	tests/hosts/run.sh -q -n 3 $(ARGS)

test-net: .venv/ready
	$(BIN)/pytest -q -n 2 -o addopts=--import-mode=importlib tests/net_faults

test-git: .venv/ready
	tests/installs/git.sh $(ARGS)

test-installs:
	tests/installs/run.sh 3.13
	tests/installs/run.sh 3.14
	tests/installs/run.sh 3.11 lowest

docs: .venv/ready
	PYTHONPATH=.:tests $(BIN)/python tests/support/reference.py

soak: .venv/ready
	PYTHONPATH=.:tests $(BIN)/python tests/faults/soak.py --kills 1000 $(ARGS)

mutants: .venv/ready
	PYTHONPATH=.:tests $(BIN)/python tests/faults/mutants.py

# It needs redis-server and nats-server. ARGS names the measures to take; a wrong name lists them.
# An ordinary install, as users have: an editable one would slow down every start.
# The network is only loopback, because hcom would look for updates.
bench:
	tests/hosts/install.sh
	rm -rf build
	$(PYTHON) -m venv .bench
	.bench/bin/pip install --quiet --disable-pip-version-check '.[net]' \
		hcom==0.7.31 'redis[hiredis]' pyte pytest
	cd tests && PATH=$$PATH:/usr/sbin:/sbin unshare -rn \
		sh -c 'ip link set lo up && ../.bench/bin/python -m bench $(ARGS)'

lint: .venv/ready
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict comms broker ui _comms_command.py

.venv/ready: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check --editable '.[dev]'
	@touch $@
