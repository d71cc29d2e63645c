PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
PYTEST ?=
BENCH ?=

.PHONY: run demo test lint wheel docs screenshots bench bench-tiny

run: $(VENV)/.app
	$(BIN)/turnback

demo: $(VENV)/.app
	$(BIN)/turnback demo

test: $(VENV)/.dev
	env -u NO_COLOR -u PYTHONDONTWRITEBYTECODE $(BIN)/pytest -q -rfEs -n auto $(PYTEST)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel: $(VENV)/.dev
	rm -rf dist
	$(BIN)/python -m build

docs: $(VENV)/.app
	$(BIN)/python -m turnback.tui.commands.reference docs/reference

screenshots: $(VENV)/.dev
	env -u NO_COLOR $(BIN)/python -m screenshots.take

bench: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(BENCH)

bench-tiny: $(VENV)/.dev
	BENCH_TINY=1 $(BIN)/python -m benchmarks $(BENCH) >/dev/null

$(VENV)/.app: pyproject.toml
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q -e .
	touch $@

$(VENV)/.dev: $(VENV)/.app
	$(BIN)/pip install -q -e '.[dev]'
	touch $@
