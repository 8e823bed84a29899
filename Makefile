PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint protos faults benchmarks

demo: .venv/installed
	$(BIN)/tgdp demo

test: .venv/installed-test
	$(BIN)/pytest -n 3 --dist loadfile

lint: .venv/installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	protos/check
	npx --yes @bufbuild/buf@1.76.0 lint protos

protos: .venv/installed-lint
	protos/generate

faults: .venv/installed-test
	$(BIN)/python -m tests.faults.schedules 0 100000
	$(BIN)/python -m tests.faults.kills 200

benchmarks: .venv/installed-test .venv-flower/installed
	for name in rounds noise accuracy planner learning scale; do \
	  $(BIN)/python -m benchmarks.$$name || exit; \
	done

# Flower and dp-accounting pin older libraries than tgdp needs, so each has an environment apart.
.venv-flower/installed: PACKAGE := flwr==1.42.0
.venv-accountant/installed: PACKAGE := dp-accounting==0.7.0
.venv-%/installed:
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet $(PACKAGE)
	touch $@

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
