PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Tiny models gain nothing from threads, and without bytecode each subprocess would compile the package again.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist worksteal
QUICK := $(addprefix tests/,core data model/test_lens.py model/test_oracle.py)

.PHONY: install demo notebooks docs test test-quick lint

install: .venv/.installed

demo: .venv/.installed
	$(BIN)/interp account --dataset demo --limit 20

notebooks: .venv/.installed-all
	$(BIN)/jupyter lab notebooks

docs: .venv/.installed-all
	$(BIN)/python docs/reference.py
	rm -rf build/manual
	mkdir -p build/manual
	cp -R README.md CHANGELOG.md LICENSE CITATION.cff docs figures notebooks build/manual
	$(BIN)/mkdocs build --strict
	@echo "The manual is build/site/index.html"

test: lint
	$(PYTEST)

test-quick: .venv/.installed-all
	$(PYTEST) -m "not slow" $(QUICK)

lint: .venv/.installed-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.installed-all: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dense,lens,nnsight,notebooks,quantize,ray,train,dev]"
	touch $@ .venv/.installed
