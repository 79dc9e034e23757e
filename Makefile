# Each target sets up what it needs in .venv, at the versions in constraints.txt.
# ARGS goes to the command, as in: make test ARGS="-k join"

VENV ?= .venv
BIN := $(VENV)/bin
VERSION := $(shell cat .python-version)
PYTHON ?= $(shell command -v python$(VERSION))
# As variables the pins also reach the build's own environment, in old pip and in new.
INSTALL := PIP_CONSTRAINT=constraints.txt PIP_BUILD_CONSTRAINT=constraints.txt \
	$(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo test lint chaos bench dev lock

demo: $(VENV)/.runtime
	$(BIN)/banditstream demo $(ARGS)

# Two at a time, since most tests wait for Kafka.
test: dev
	$(BIN)/pytest -n 2 --dist loadgroup --no-loadscope-reorder $(ARGS)

lint: dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

chaos: dev
	$(BIN)/python -m tests.chaos $(ARGS)

bench: dev
	$(BIN)/python -m benchmarks $(ARGS)

dev: $(VENV)/.dev

# Keeps the pins that still fit pyproject.toml. ARGS=--upgrade moves them all.
lock: | $(BIN)/python
	$(INSTALL) uv
	printf '%s\n' hatchling editables uv | $(BIN)/uv pip compile pyproject.toml - --all-extras \
		--universal --python-version $(VERSION) --no-annotate --custom-compile-command "make lock" \
		--quiet --output-file constraints.txt $(ARGS)

$(BIN)/python:
	$(or $(PYTHON),$(error Python $(VERSION) is needed. Install python$(VERSION) or name it with PYTHON=...)) \
		-m venv $(VENV) || { rm -f $@; exit 1; }

$(VENV)/.runtime: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing banditstream into $(VENV)"
	@$(INSTALL) --editable .
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/python
	@echo "Installing banditstream and its development tools into $(VENV)"
	@$(INSTALL) --editable '.[offline,dev]'
	@touch $(VENV)/.runtime $@
