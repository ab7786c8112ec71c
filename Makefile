# Every target works in a fresh clone: it makes the virtual environment that it needs.
PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
SPARK35 := .venv-spark35
JAVA := $(if $(JAVA_HOME),$(JAVA_HOME)/bin/java,java)

.DEFAULT_GOAL := help
.PHONY: help demo test test-system test-spark35 lint bench dist image image-base image-demo \
	image-test java

help:
	@sed -n 's/^\([a-z0-9-]*\):.*## /\1|/p' Makefile | awk -F'|' '{printf "make %-13s %s\n", $$1, $$2}'

demo: java $(VENV)/.has-report ## Run the whole job on a generated sample
	@$(BIN)/sparkcf demo

test: java $(VENV)/.has-test ## Run the tests; ARGS go to pytest
	$(BIN)/python -m pytest $(ARGS)

test-system: java $(VENV)/.has-test ## Run the tests that start a cluster, servers and whole jobs
	$(BIN)/python -m pytest -m system $(ARGS)

test-spark35: java $(SPARK35)/.has-test ## Run a short suite on Spark 3.5
	$(SPARK35)/bin/python -m pytest -m "system or not system" @tests/system/spark35.txt $(ARGS)

lint: $(VENV)/.has-lint ## Check style, formatting, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

bench: java $(VENV)/.has-bench ## Run the benchmarks; ARGS choose which
	$(BIN)/python -m benchmarks $(ARGS)

# A wheel is a zip file, and --py-files takes it under that name.
DIST ?= dist
dist: | $(BIN)/pip ## Build dist/sparkcf.zip for spark-submit --py-files
	rm -f $(DIST)/sparkcf-*.whl
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir $(DIST) .
	cp $(DIST)/sparkcf-*.whl $(DIST)/sparkcf.zip

image: ## Build the container image, with docker or else buildah
	docker/image.sh build

image-demo: image ## Run the demo in the image, writing to ./demo-output
	docker/image.sh demo

image-test: ## Run the tests in the image
	docker/image.sh test $(ARGS)

image-base: ## Make the base image sparkcf-base where no registry can be reached
	docker/image.sh base

java:
	@"$(JAVA)" -version 2>&1 | grep -Eq 'version "(1[7-9]|[2-9][0-9])' || { echo \
	"Spark needs Java 17 or newer: apt install default-jre-headless, brew install openjdk@17, or set JAVA_HOME." \
	>&2; exit 1; }

$(BIN)/pip $(SPARK35)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo \
	"sparkcf needs Python 3.11 or newer. Name one: make $(MAKECMDGOALS) PYTHON=python3.12" >&2; exit 1; }
	$(PYTHON) -m venv $(@:/bin/pip=)

$(VENV)/.has-%: pyproject.toml | $(BIN)/pip
	@echo "Installing sparkcf into $(VENV). Spark is a large download." >&2
	$(BIN)/pip install --quiet --editable ".[$*]"
	@touch $@

# Spark 3.5 predates NumPy 2, and the PyArrow wheels that need it.
$(SPARK35)/.has-test: pyproject.toml | $(SPARK35)/bin/pip
	$(SPARK35)/bin/pip install --quiet --editable ".[test]" "pyspark==3.5.*" "numpy<2" "pyarrow<21"
	@touch $@
