PYTHON ?= python3
BIN := .venv/bin
PACKAGE := $(shell find ptav_ros launch config -type f -not -name '*.pyc' -not -path '*/__pycache__/*')
INTERFACES := $(wildcard msg/* srv/* action/* scripts/*) CMakeLists.txt package.xml setup.py
NODE_TESTS := $(wildcard test/test_node*.py) test/test_launch.py
VERIFIER_TESTS := test/test_networks.py test/test_verifiers.py
CORE_TESTS := $(filter-out $(NODE_TESTS) $(VERIFIER_TESTS),$(wildcard test/test_*.py))

.PHONY: setup demo test lint test-core test-verifiers clean

setup: .venv/.installed

demo: setup
	$(BIN)/ptav demo

# The nodes run in real time, so their tests get the machine to themselves.
test: setup
	$(MAKE) --jobs=2 --output-sync lint test-verifiers test-core
	$(BIN)/pytest $(NODE_TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-core: setup
	$(BIN)/pytest $(CORE_TESTS)

test-verifiers: setup
	$(BIN)/pytest $(VERIFIER_TESTS)

clean:
	rm -rf .venv build *.egg-info

# With no NVIDIA GPU, take torch's CPU build: PyPI's comes with several gigabytes of CUDA.
.venv/.created:
	$(PYTHON) -m venv .venv
	nvidia-smi >/dev/null 2>&1 \
	  || $(BIN)/pip install --no-deps --quiet 'torch==2.13.0+cpu' 2>/dev/null \
	  || $(BIN)/pip install --no-deps --index-url https://download.pytorch.org/whl/cpu 'torch==2.13.0'
	touch $@

.venv/.installed: .venv/.created pyproject.toml requirements.txt $(INTERFACES) $(PACKAGE)
	rm -rf build
	$(BIN)/pip install --quiet '.[ros,dev]'
	touch $@
