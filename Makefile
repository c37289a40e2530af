# The targets set up .venv first. EXTRAS picks what goes into it.
PYTHON ?= python3
EXTRAS ?= dev
BIN := .venv/$(if $(filter Windows_NT,$(OS)),Scripts,bin)

.PHONY: demo test test-hosts test-windows lint reference lock bench

demo: .venv/has-core
	@$(BIN)/memclaw --store fixtures/store-v1 retrieve --explain --no-record --limit 2 \
		--now 2026-12-23T09:00:00Z "what did I discuss with Mahes last week"

test: .venv/has-$(EXTRAS)
	$(BIN)/python -m pytest

# The agents that are too slow for CI, beside the others.
test-hosts: .venv/has-$(EXTRAS)
	.ci/test-hosts $(ARGS)

# Under Wine, with a Python of its own. ARGS goes to pytest.
test-windows:
	.ci/test-windows $(ARGS)

lint: .venv/has-$(EXTRAS)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict

reference: .venv/has-core
	$(BIN)/python -m scripts.reference

# The versions that CI installs, for every system. Needs uv. ARGS=--upgrade takes the newest.
lock:
	uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header \
		--no-annotate --output-file requirements.lock $(ARGS) pyproject.toml

# DATA is a folder with LoCoMo and BEAM; see docs/development/benchmarks.md.
bench: .venv/has-bench
	$(BIN)/python -m benchmarks.recall $(DATA)

.venv/has-%: pyproject.toml
	test -d .venv || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable ".$(if $(filter core,$*),,[$*])"
	@touch $@
