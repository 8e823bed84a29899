PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint protos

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

protos: .venv/installed-lint
	protos/generate

.venv/installed: pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@
