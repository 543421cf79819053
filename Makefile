PYTHON ?= python3
BIN := .venv/bin

.PHONY: run test lint proto

run: .venv/installed
	$(BIN)/python examples/first_run.py

test: .venv/installed-dev
	$(BIN)/python -m pytest -q -n auto

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

proto: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -I proto --python_out=shared --pyi_out=shared --grpc_python_out=shared \
		proto/zoey/v1/control.proto

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch $@
