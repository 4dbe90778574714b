PYTHON ?= python3
BIN := .venv/bin
PACKAGE := $(shell find ptav_ros launch config -type f -not -name '*.pyc' -not -path '*/__pycache__/*')
INTERFACES := $(wildcard msg/* srv/* scripts/*) CMakeLists.txt package.xml setup.py

.PHONY: setup demo test clean

setup: .venv/.installed

demo: setup
	$(BIN)/ptav demo

test: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/pytest

clean:
	rm -rf .venv build *.egg-info

# With no NVIDIA GPU, take torch's CPU build: PyPI's comes with several gigabytes of CUDA.
.venv/.created:
	$(PYTHON) -m venv .venv
	nvidia-smi >/dev/null 2>&1 \
	  || $(BIN)/pip install --no-deps --quiet 'torch==2.13.0+cpu' 2>/dev/null \
	  || $(BIN)/pip install --no-deps --index-url https://download.pytorch.org/whl/cpu 'torch==2.13.0'
	touch $@

.venv/.installed: .venv/.created pyproject.toml $(INTERFACES) $(PACKAGE)
	rm -rf build
	$(BIN)/pip install --quiet '.[ros,dev]'
	touch $@
