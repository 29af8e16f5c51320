PYTHON ?= python3
BIN := .venv/bin
PORTS := rp2 esp32
# One more than the processors, since many tests wait for a node or a broker.
WORKERS := $(shell expr $$(getconf _NPROCESSORS_ONLN) + 1)
STUBS_VERSION := 1.29.0.post1

.PHONY: demo test lint types reproduce clean

demo: .venv/installed
	$(BIN)/pcanode demo

test: .venv/installed
	$(BIN)/pytest -n $(WORKERS)

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .

types: .venv/installed $(PORTS:%=.venv/stubs/%)
	$(BIN)/mypy
	for port in $(PORTS); do \
		MYPYPATH=.venv/stubs/$$port $(BIN)/mypy --config-file firmware/mypy.ini \
			--custom-typeshed-dir .venv/stubs/$$port --cache-dir .mypy_cache/$$port || exit 1; \
	done

reproduce: .venv/installed
	$(BIN)/python benchmarks/reproduce.py build/reproduce

clean:
	rm -rf .venv build dist .*_cache .hypothesis

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[dev]"
	touch $@

.venv/stubs/%: | .venv/installed
	$(BIN)/pip install --quiet --target $@ "micropython-$*-stubs==$(STUBS_VERSION)"
