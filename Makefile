PYTHON ?= python3
BIN := .venv/bin
SHARED := ../shared

.PHONY: demo test lint test-docs test-install test-sglang bench lock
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

test-docs: .venv/.installed
	$(BIN)/pytest -m docs

test-install: .venv/.installed
	$(BIN)/pytest -m install

# A real SGLang server on the CPU. Its pins differ from the project's, so it has an environment of its own.
test-sglang: .venv/.installed .venv-sglang/.installed
	$(BIN)/pytest -m sglang

# Every figure in docs/benchmarks.md, and those of the forecasts, plans and twins. Run nothing else meanwhile.
bench: .venv/.bench .venv-sglang/.installed
	for name in speed features reading run_folder simulation pretraining sampling sampling_servers; do \
		echo "== $$name" && $(BIN)/python benchmarks/$$name.py || exit; done
	$(BIN)/python benchmarks/sampling_servers.py --only memory
ifeq ($(wildcard $(SHARED)/data),)
	@echo "Skipped grading, forecasts, plans and twins: they need the recorded samples in $(SHARED)."
else
	$(BIN)/python benchmarks/grading.py
	$(BIN)/python $(SHARED)/scoreboard.py
	$(BIN)/python benchmarks/forecasts.py $(SHARED)
	$(BIN)/python benchmarks/stress.py $(SHARED)/data
	$(BIN)/python benchmarks/planning.py $(SHARED)/data/grids
	$(BIN)/python benchmarks/twins.py $(SHARED)/data/grids
endif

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

.venv/.bench: .venv/.installed
	$(BIN)/pip install -c requirements.lock -e ".[bench]"
	touch $@

.venv-sglang/.installed: tests/sglang_cpu/requirements.txt
	$(call make-environment,.venv-sglang)
	$(@D)/bin/pip install --no-deps --no-compile -r $<
	touch $@

# Apart from .venv, which cannot be built while the lock is out of date.
.venv-lock/bin/uv:
	$(call make-environment,.venv-lock)
	.venv-lock/bin/pip install uv
