PYTHON ?= python3
VENV ?= .venv
BIN = $(abspath $(VENV))/bin
SOURCES = setup.py pyproject.toml $(wildcard cython_src/*)

.PHONY: demo test lint clean

$(VENV)/installed: $(SOURCES)
	test -x "$(BIN)/python" || $(PYTHON) -m venv "$(VENV)"
	"$(BIN)/python" -m pip install --quiet --editable ".[mpich,plot,test,lint]"
	touch $@

demo: $(VENV)/installed
	"$(BIN)/mpirun" -n 8 "$(BIN)/python" -m hpccluster

test: $(VENV)/installed
	"$(BIN)/python" -m pytest -q --ignore tests/mpi
	timeout 600 "$(BIN)/mpirun" -n 3 "$(BIN)/python" -m mpi4py -m pytest -qx --with-mpi tests/mpi

lint: $(VENV)/installed
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/cython-lint" cython_src
	"$(BIN)/mypy"

clean:
	rm -rf build dist *.egg-info "$(VENV)"
	find hpccluster -name '*.so' -delete
