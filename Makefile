PYTHON ?= python3
BIN := .venv/bin
DENO := DENO_NO_UPDATE_CHECK=1 $(BIN)/deno
READY := .venv/.ready

.PHONY: install demo demo-raw test lint docs lock

install: $(READY)

$(READY): requirements.txt requirements-dev.txt pyproject.toml version
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --requirement requirements-dev.txt
	$(BIN)/pip install --quiet --no-deps --editable .
	touch $@

demo: $(READY)
	$(BIN)/python -m bids_myelin.demo

demo-raw: $(READY)
	$(BIN)/python -m bids_myelin.demo --raw demo-raw

# The workers fill the cores, so BLAS gets one thread. tests/conftest.py groups and orders the tests.
test: $(READY)
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadgroup --no-loadscope-reorder

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(DENO) lint --quiet
	$(DENO) fmt --quiet --check

# Every page is read afresh, since the references follow the code. A broken link is an error.
docs: $(READY)
	$(BIN)/sphinx-build --quiet --fresh-env --fail-on-warning docs build/docs
	@echo "Open build/docs/index.html"

# Needs uv. Keeps the present pins where pyproject.toml allows; add UV_FLAGS=--upgrade to move them.
COMPILE := uv pip compile pyproject.toml --quiet --universal --python-version 3.11 --no-header \
	--no-annotate $(UV_FLAGS)
lock:
	$(COMPILE) --extra freesurfer --output-file requirements.txt
	$(COMPILE) --extra freesurfer --extra dev --constraint requirements.txt \
		--output-file requirements-dev.txt
