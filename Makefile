# `make demo` needs Python 3.14+ and pip. `make test` also uses micromamba, mamba or conda, for R,
# and Chromium or Chrome, for the report.

PYTHON ?= python3
CONDA ?= $(firstword $(foreach tool,micromamba mamba conda,$(shell command -v $(tool))))
ENV := $(CURDIR)/$(if $(CONDA),.env,.venv)
IN_ENV := PATH="$(ENV)/bin:$$PATH" RETICULATE_PYTHON="$(ENV)/bin/python"
PYTEST := python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile
QUICK := --ignore tests/r -m "not slow"
# R needs a shared libpython, which conda-forge does not yet build for this version.
NEWEST_PYTHON := 3.15

.PHONY: demo test test-quick test-newest lint docs env

demo: .venv/installed
	.venv/bin/python -m hcgpy.datasets

ifneq ($(CONDA),)
test: env
	$(IN_ENV) $(PYTEST)
	$(IN_ENV) r-wrapper/tools/check
else
test: env
	$(IN_ENV) $(PYTEST) --ignore tests/r
	@echo "The R tests did not run: they need micromamba, mamba or conda to install R."
endif

test-quick: env
	$(IN_ENV) $(PYTEST) $(QUICK)

test-newest: .env-newest/developing
	PATH="$(CURDIR)/.env-newest/bin:$$PATH" $(PYTEST) $(QUICK)

lint: env
	$(IN_ENV) ruff check .
	$(IN_ENV) ruff format --check .
	$(IN_ENV) mypy
	$(IN_ENV) r-wrapper/tools/lint

docs: env
	$(IN_ENV) sphinx-build -W --keep-going -b html docs docs/_build/html

env: $(ENV)/developing

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	.venv/bin/python -m pip install --quiet --editable .
	touch $@

.env/created: environment.yml
	rm -rf .env
	"$(CONDA)" env create --yes --quiet --prefix "$(ENV)" --file environment.yml
	touch $@

$(ENV)/developing: pyproject.toml $(if $(CONDA),.env/created,.venv/installed)
	"$(ENV)/bin/python" -m pip install --quiet --editable ".[test,lint,docs]"
	touch $@

.env-newest/developing: pyproject.toml
	rm -rf .env-newest
	"$(CONDA)" create --yes --quiet --prefix "$(CURDIR)/.env-newest" --override-channels \
		--channel conda-forge python=$(NEWEST_PYTHON) pip
	.env-newest/bin/python -m pip install --quiet --editable ".[test]"
	touch $@
