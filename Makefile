PYTHON ?= python3
BIN := .venv/bin
PACKAGE := $(shell find ptav_ros launch config -type f -not -name '*.pyc' -not -path '*/__pycache__/*')
INTERFACES := $(wildcard msg/* srv/* action/* scripts/*) CMakeLists.txt package.xml setup.py
NODE_TESTS := $(wildcard test/test_node*.py) test/test_launch.py
CAMERA_TESTS := test/test_nodes.py test/test_node_source.py test/test_node_transport.py
FAULT_TESTS := test/test_node_faults.py test/test_node_verifier.py test/test_node_recorder.py
ROBOT_TESTS := $(filter-out $(CAMERA_TESTS) $(FAULT_TESTS),$(NODE_TESTS))
VERIFIER_TESTS := test/test_networks.py test/test_verifiers.py
FOLLOWER_TESTS := $(wildcard test/test_following*.py) test/test_bench_follow.py test/test_gimbal.py
CORE_TESTS := $(filter-out $(NODE_TESTS) $(VERIFIER_TESTS) $(FOLLOWER_TESTS),$(wildcard test/test_*.py))

.PHONY: setup demo test lint test-core test-verifiers test-follower test-cameras test-faults clean

setup: .venv/.installed

demo: setup
	$(BIN)/ptav demo

# The nodes run in real time, so their tests come after the rest, and those that drive a robot run alone.
test: setup
	$(MAKE) --jobs=2 --output-sync --keep-going test-core test-verifiers test-follower lint
	$(MAKE) --jobs=2 --output-sync --keep-going test-cameras test-faults
	$(BIN)/pytest $(ROBOT_TESTS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

test-core: setup
	$(BIN)/pytest $(CORE_TESTS)

test-verifiers: setup
	$(BIN)/pytest $(VERIFIER_TESTS)

test-follower: setup
	$(BIN)/pytest $(FOLLOWER_TESTS)

test-cameras: setup
	$(BIN)/pytest $(CAMERA_TESTS)

test-faults: setup
	$(BIN)/pytest $(FAULT_TESTS)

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
