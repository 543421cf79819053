PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: run test test-hosts lint proto constraints

run: .venv/installed
	$(BIN)/python examples/first_run.py

test: .venv/installed-test
	$(BIN)/python -m pytest -q -n auto

test-hosts: build/hosts/installed
	build/hosts/bin/python -m pytest -q tests/hosts/*.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

proto: .venv/installed-dev
	$(BIN)/python -m grpc_tools.protoc -I proto --python_out=shared --pyi_out=shared --grpc_python_out=shared \
		proto/zoey/v1/control.proto

# It keeps the pins that still fit. To move one, add UPGRADE="--upgrade-package NAME".
constraints: .venv/installed-dev
	$(BIN)/uv pip compile --quiet --universal --python-version 3.15 --extra dev --extra gpu $(UPGRADE) \
		--no-annotate --custom-compile-command "make constraints" --output-file constraints.txt pyproject.toml

# Apart from .venv, since transformers needs an older tokenizers. Building llama-cpp-python takes some minutes.
build/hosts/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv build/hosts
	grep -v -e '^tokenizers=' constraints.txt > build/hosts/constraints.txt
	CMAKE_ARGS=-DLLAVA_BUILD=OFF build/hosts/bin/python -m pip install --quiet \
		--constraint build/hosts/constraints.txt --editable ".[test-hosts]"
	touch $@

.venv/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	touch $@

.venv/installed-%: .venv/installed
	$(INSTALL) --editable ".[$*]"
	touch $@
