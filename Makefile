# Each target first installs what it lacks, into .venv and .tools; nats-server, Chromium and libfaketime go on the system.
BIN := .venv/bin
NPX := PATH="$$PATH:$(CURDIR)/.tools/node/bin" npx --no --
WORKERS ?= 4

# The tests start thousands of processes, and each would compile all that it imports.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: help install demo test test-tools faults bench lint lint-page lock kinds pins samples nats-server chromium faketime

help:
	@echo "make demo     import the bundled recordings and show past moments, then offer the page"
	@echo "make install  put the schedlog command in $(BIN)"
	@echo "make test     run the tests (ARGS='-k name' picks some, THOROUGH=1 sweeps all inputs)"
	@echo "make faults   run the bridge under faults (ARGS='--runs 100')"
	@echo "make bench    measure speed, size and memory"
	@echo "make lint     check style, types and layers"
	@echo "make lock     pin the dependencies anew (ARGS='--upgrade' takes the newest)"
	@echo "make kinds    write the chart's list of kinds from the schedulers' own"
	@echo "make pins     pin the output of each projection that has a new version"
	@echo "make samples  record the tests' bridged log anew"

install: .venv/.schedlog nats-server

demo: install
	@echo "==> Running the demo"
	$(BIN)/schedlog demo
	@if [ -t 0 ] && [ -t 1 ]; then \
	    printf 'Serve the page now, until Ctrl-C? [y/N] '; read -r answer; \
	    case "$$answer" in [yY]*) exec $(BIN)/schedlog serve ;; esac; \
	fi

test-tools: .venv/.dev .tools/nats/.installed .tools/kube/.installed .tools/oauth2-proxy/.installed \
      .tools/promtool/.installed nats-server chromium faketime

test: test-tools
	@echo "==> Running the tests"
	$(BIN)/pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder $(ARGS)

faults: .venv/.dev .tools/nats/.installed .tools/kube/.installed nats-server faketime
	@echo "==> Running the bridge under faults"
	PYTHONPATH=tests $(BIN)/python -m faults $(ARGS)

bench: .venv/.dev .tools/nats/.installed nats-server
	@echo "==> Running the benchmark"
	PYTHONPATH=tests $(BIN)/python -m bench $(ARGS)

lint: .venv/.dev lint-page
	@echo "==> Checking style, types and layers"
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	PYTHONPATH=tests/namespace $(BIN)/lint-imports

lint-page: node_modules/.installed
	@echo "==> Checking the page's scripts"
	$(NPX) tsc
	$(NPX) eslint engine/web
	$(NPX) prettier --log-level warn --check 'engine/web/**/*.js'

lock: .venv/.dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-annotate --custom-compile-command 'make lock' \
	    pyproject.toml --group dev --group recent-nats-server --output-file requirements.lock $(ARGS)

kinds: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m deploy.kinds

pins: .venv/.dev
	PYTHONPATH=tests $(BIN)/python -m samples.pins

samples: .venv/.dev .tools/kube/.installed nats-server
	PYTHONPATH=tests $(BIN)/python -m samples $(ARGS)

nats-server: | .venv/.schedlog
	@scripts/install nats-server

chromium: | nats-server
	@scripts/install chromium

faketime: | nats-server
	@scripts/install faketime

.venv/.schedlog: pyproject.toml requirements.lock
	@scripts/install schedlog
	@touch $@

.venv/.dev: .venv/.schedlog
	@scripts/install dev
	@touch $@

node_modules/.installed: package-lock.json
	@scripts/install node-modules
	@touch $@

.tools/nats/.installed: .venv/.schedlog
	@scripts/install recent-nats-server
	@touch $@

.tools/kube/.installed:
	@scripts/install kubernetes
	@touch $@

.tools/oauth2-proxy/.installed .tools/promtool/.installed: .tools/%/.installed:
	@scripts/install $*
	@touch $@
