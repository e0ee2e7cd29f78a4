PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint test-sglang lock
.DELETE_ON_ERROR:

demo: .venv/.installed
	$(BIN)/ttc study demo --out runs/demo

test: .venv/.installed
	$(BIN)/pytest

lint: .venv/.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# A real SGLang server on the CPU. Its pins differ from the project's, so it has an environment of its own.
test-sglang: .venv/.installed .venv-sglang/.installed
	$(BIN)/pytest -m sglang

# Pins that are already in the lock stay, unless you pass LOCK_FLAGS=--upgrade.
lock: .venv-lock/bin/uv
	echo torch==2.13.0 | $< pip compile pyproject.toml --extra local --extra dev --extra bench --constraints - --universal \
		--python-version 3.11 --no-annotate --custom-compile-command "make lock" --quiet -o requirements.lock $(LOCK_FLAGS)

define make-environment
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("ttc-bridge needs Python 3.11 or later, and $(PYTHON) is %d.%d. Try: make $(MAKECMDGOALS) PYTHON=python3.11" % sys.version_info[:2])'
	test -x $(1)/bin/pip || $(PYTHON) -m venv $(1)
endef

.venv/.installed: pyproject.toml requirements.lock
	$(call make-environment,.venv)
	$(BIN)/pip install -c requirements.lock -e ".[local,dev]"
	touch $@

.venv-sglang/.installed: tests/sglang_cpu/requirements.txt
	$(call make-environment,.venv-sglang)
	$(@D)/bin/pip install --no-deps --no-compile -r $<
	touch $@

# Apart from .venv, which cannot be built while the lock is out of date.
.venv-lock/bin/uv:
	$(call make-environment,.venv-lock)
	.venv-lock/bin/pip install uv
