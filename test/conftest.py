import contextlib
import os

import cv2
import pytest
from hypothesis import settings

from ptav_ros.simulation.isolation import isolate

# ONNX Runtime's layers have 7-bit weights on every CPU. This holds torch, too, to an ordinary robot's arithmetic.
os.environ.update(ONEDNN_MAX_CPU_ISA="AVX2", ATEN_CPU_CAPABILITY="avx2")
isolate()
cv2.setNumThreads(1)
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def models():
    """The pretrained models' folders. A download that fails is a failure, so that no run passes without them."""
    pytest.importorskip("safetensors", reason="the verifiers need what requirements.txt lists")
    from ptav_ros.networks.hub import model_folder

    return model_folder("sam2"), model_folder("dinov2")


@contextlib.contextmanager
def _node_starter(folder):
    pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
    from ptav_ros.simulation.driver import private_nodes

    with pytest.MonkeyPatch.context() as patch, contextlib.ExitStack() as stack:
        patch.setenv("ROS_HOME", str(folder / "ros"))

        def start(*assignments):
            arguments = dict(word.split(":=") for word in ("verifier:=none", *assignments))
            return stack.enter_context(private_nodes(arguments))

        yield start


@pytest.fixture
def nodes(tmp_path):
    """Starts the real nodes as processes, and gives the driver that plays camera and operator to them."""
    with _node_starter(tmp_path) as start:
        yield start


@pytest.fixture(scope="module")
def module_nodes(tmp_path_factory):
    """As `nodes`, for nodes that a module's tests share."""
    with _node_starter(tmp_path_factory.mktemp("nodes")) as start:
        yield start
