# Each target first installs what it lacks, into .venv and .tools; only nats-server goes on the system.
BIN := .venv/bin
WORKERS ?= 3

.PHONY: help install demo test faults bench lint nats-server

help:
	@echo "make demo     import the bundled recordings and show past moments"
	@echo "make install  put the schedlog command in $(BIN)"
	@echo "make test     run the tests (ARGS='-k name' picks some)"
	@echo "make faults   run the bridge under faults (ARGS='--runs 100')"
	@echo "make bench    measure speed, size and memory"
	@echo "make lint     check style, types and layers"

install: .venv/.schedlog nats-server

demo: install
	@echo "==> Running the demo"
	$(BIN)/schedlog demo

test: .venv/.dev .tools/nats/.installed .tools/kube/.installed nats-server
	@echo "==> Running the tests"
	$(BIN)/pytest -n $(WORKERS) --dist loadfile $(ARGS)

faults: .venv/.dev .tools/nats/.installed .tools/kube/.installed nats-server
	@echo "==> Running the bridge under faults"
	PYTHONPATH=tests $(BIN)/python -m faults $(ARGS)

bench: .venv/.dev .tools/nats/.installed nats-server
	@echo "==> Running the benchmark"
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

lint: .venv/.dev
	@echo "==> Checking style, types and layers"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=tests/namespace $(BIN)/lint-imports

nats-server: | .venv/.schedlog
	@scripts/install nats-server

.venv/.schedlog: pyproject.toml
	@scripts/install schedlog
	@touch $@

.venv/.dev: .venv/.schedlog
	@scripts/install dev
	@touch $@

.tools/nats/.installed: .venv/.schedlog
	@scripts/install recent-nats-server
	@touch $@

.tools/kube/.installed:
	@scripts/install kubernetes
	@touch $@
