PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --constraint constraints.txt
# Tiny models gain nothing from threads, and without bytecode each subprocess would compile the package again.
PYTEST := OMP_NUM_THREADS=1 PYTHONDONTWRITEBYTECODE= $(BIN)/pytest --numprocesses 2 --dist worksteal
QUICK := $(addprefix tests/,core data model/test_lens.py model/test_oracle.py)
PLAIN := $(QUICK) $(addprefix tests/,model/test_hybrids.py model/generation/test_local.py accounts/test_terms.py probes/test_patching.py)

.PHONY: install demo notebooks docs test test-quick test-newest test-lowest lint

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

# A plain install, without constraints.txt: with the newest versions that pyproject.toml allows, or with the lowest.
test-newest: RESOLUTION := highest
test-lowest: RESOLUTION := lowest-direct
test-newest test-lowest: | $(BIN)/python
	$(BIN)/python -m venv --clear build/$@
	build/$@/bin/python -m pip install --quiet uv pytest pytest-xdist hypothesis
	build/$@/bin/uv pip install --quiet --python build/$@/bin/python --only-binary :all: --resolution $(RESOLUTION) -r pyproject.toml
	OMP_NUM_THREADS=1 build/$@/bin/python -m pytest --numprocesses 2 -m "not slow" $(PLAIN)

lint: .venv/.installed-all
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { \
		echo "interp needs Python 3.11 or later, and $(PYTHON) is older or missing. Name another: make PYTHON=python3.12" >&2; \
		exit 2; }
	$(PYTHON) -m venv .venv

.venv/.installed: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable .
	touch $@

.venv/.installed-all: pyproject.toml constraints.txt | $(BIN)/python
	$(PIP) --editable ".[dense,lens,nnsight,notebooks,quantize,ray,train,dev]"
	touch $@ .venv/.installed
