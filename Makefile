# Each target first installs what it lacks, into .venv and .tools; nats-server and Chromium go on the system.
BIN := .venv/bin
WORKERS ?= 3

.PHONY: help install demo test faults bench lint nats-server chromium

help:
	@echo "make demo     import the bundled recordings and show past moments, then offer the page"
	@echo "make install  put the schedlog command in $(BIN)"
	@echo "make test     run the tests (ARGS='-k name' picks some)"
	@echo "make faults   run the bridge under faults (ARGS='--runs 100')"
	@echo "make bench    measure speed, size and memory"
	@echo "make lint     check style, types and layers"

install: .venv/.schedlog nats-server

demo: install
	@echo "==> Running the demo"
	$(BIN)/schedlog demo
	@if [ -t 0 ] && [ -t 1 ]; then \
	    printf 'Serve the page now, until Ctrl-C? [y/N] '; read -r answer; \
	    case "$$answer" in [yY]*) exec $(BIN)/schedlog serve ;; esac; \
	fi

test: .venv/.dev .tools/nats/.installed .tools/kube/.installed nats-server chromium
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

chromium: | nats-server
	@scripts/install chromium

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
