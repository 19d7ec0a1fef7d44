PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALLED := $(VENV)/.installed
TOOLS := .tools
# As `runtime` in terraform/main.tf.
FUNCTION_PYTHON := 3.13
COMPILE := $(BIN)/uv pip compile --quiet pyproject.toml --universal --python-version 3.11 --no-annotate \
	--custom-compile-command "make requirements"

.PHONY: install demo console bench test test-function-python lint format requirements check-requirements tools

install: $(INSTALLED)

$(BIN)/uv:
	$(PYTHON) -m venv $(VENV)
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
	$(COMPILE) -o requirements.txt

# uv keeps the pins that it finds in its output file, so a new release alone makes no difference.
check-requirements: | $(BIN)/uv
	@cp requirements.txt $(VENV)/requirements.txt
	$(COMPILE) -o $(VENV)/requirements.txt
	@diff -u requirements.txt $(VENV)/requirements.txt || { echo "Run make requirements, and commit the result."; exit 1; }

# What the deployment's tests need, from conda-forge. Without it they skip.
tools: $(TOOLS)/.installed

$(TOOLS)/.installed:
	micromamba create --yes --quiet --prefix "$(CURDIR)/$(TOOLS)" --channel conda-forge python=$(FUNCTION_PYTHON) terraform \
		tflint terraform-provider-google=7.33.0 terraform-provider-external terraform-provider-random terraform-provider-time
	@touch $@

test-function-python: tools
	$(MAKE) test PYTHON=$(TOOLS)/bin/python$(FUNCTION_PYTHON) VENV=.venv-$(FUNCTION_PYTHON)
