BIN := .venv/bin

.PHONY: demo test test-bounds test-oldest

demo: .venv/installed
	$(BIN)/readwhence demo

test: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest -n 2 --dist loadfile

test-bounds: .venv/installed-dev
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist loadfile

test-oldest: | $(BIN)/pip
	$(BIN)/pip install --quiet uv
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .venv/oldest
	$(BIN)/uv pip install --quiet --python .venv/oldest --resolution lowest-direct --only-binary :all: --editable . \
		'biopython>=1.85' 'dnaio>=1.2' 'pandas>=2.2.2' 'pytest>=8'
	.venv/oldest/bin/pytest

$(BIN)/pip:
	python3 -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@
