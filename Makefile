PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install demo console bench test lint format requirements

install: $(INSTALLED)

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --disable-pip-version-check uv

# The function's pins hold here too, so that what is tested is what is deployed.
$(INSTALLED): pyproject.toml requirements.txt | $(BIN)/uv
	$(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode -c requirements.txt -e ".[local,dev]"
	@touch $@

demo: install
	$(BIN)/python scripts/demo.py

console: install
	$(BIN)/agent-runtime serve "$${AGENT_PATH:-agent_runtime/sample/agent}"

bench: install
	$(BIN)/python -m benchmarks

test: install
	$(BIN)/pytest $(PYTEST_ARGS)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: install
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .

requirements: | $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 --no-annotate \
		--custom-compile-command "make requirements" -o requirements.txt
