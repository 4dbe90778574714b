"""Fast DDS's own faults, which must leave no node deaf or hung."""

import contextlib
import mmap
import os
import select
import shutil
import signal
import subprocess
import sys
import time

import pytest
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.msg import TargetBox
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image

from ptav_ros.ros import shared_memory
from ptav_ros.ros.driver import Driver
from ptav_ros.ros.port_watch import PATIENCE
from ptav_ros.ros.supervisor import Supervisor

HERE = person_at(1.5)
JOIN = """
import rclpy, sys
rclpy.init()
print(flush=True)
node = rclpy.create_node("camera")
print("joined", flush=True)
sys.stdin.read()
"""
CHURN = """
import rclpy, select, sys
from std_msgs.msg import Empty
rclpy.init()
node = rclpy.create_node("churn")
print(flush=True)
while not select.select([sys.stdin], [], [], 0.001)[0]:
    node.destroy_publisher(node.create_publisher(Empty, "churn", 1))
"""
LEAVE = """
import time
from ptav_ros.ros.driver import Driver
for _ in range(8):
    driver = Driver("/")
    time.sleep(0.2)
    driver.close()
"""
STUCK = """
import ctypes, time
from ptav_ros.nodes import follower
from ptav_ros.ros import process
from ptav_ros.ros import stopping
stopping.LIMIT, start, node = 3, time.monotonic(), follower.FollowerNode
node._step = lambda self: time.monotonic() - start > {runs_for} and self.finish()
node.{method} = lambda *_: (print("stuck", flush=True), ctypes.PyDLL(None).sleep(60))
process.main("follower")
"""
# A pause in the discovery callback, and one before the participant is destroyed, make a rare race common.
SLOW = """
#include <dlfcn.h>
#include <unistd.h>
#define PAUSE_BEFORE(library, name) long name(void *a, void *b, long c) { \\
  usleep(3000); \\
  return ((long (*)(void *, void *, long)) dlsym(dlopen(library, RTLD_LAZY), #name))(a, b, c); }
PAUSE_BEFORE("librmw_dds_common.so", _ZN14rmw_dds_common10GraphCache13remove_entityERK9rmw_gid_sb)
PAUSE_BEFORE("librmw_fastrtps_shared_cpp.so",
             _ZN23rmw_fastrtps_shared_cpp19destroy_participantEP21CustomParticipantInfo)
"""


@contextlib.contextmanager
def python(program, **environment):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", program], env=os.environ | environment, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def ports_of(driver):
    driver.connect(HERE.image)
    ports = shared_memory.owned_ports(driver.supervisor.processes["tracker"].pid)
    assert ports
    return ports


def test_a_respawned_node_keeps_off_the_ports_of_the_killed_one(nodes):
    driver = nodes()
    before, processes = ports_of(driver), driver.supervisor.processes
    killed = processes["tracker"]
    killed.kill()
    killed.wait()
    for port in before:  # as a peer that notices does
        shared_memory.lock_of(port).unlink(missing_ok=True)
        port.unlink(missing_ok=True)
    assert driver.wait(30, lambda: processes["tracker"] is not killed)
    after = ports_of(driver)
    assert before.isdisjoint(after)
    processes["tracker"].terminate()
    assert processes["tracker"].wait(10) == 0
    assert not any(shared_memory.mark_of(port).exists() for port in after)


@pytest.fixture
def first_ports(monkeypatch):
    """The one that a node takes first in an empty domain, as Fast DDS 3 and 2 name it."""
    monkeypatch.setenv("ROS_DOMAIN_ID", "77")
    for file in shared_memory.FOLDER.glob("*_port26661*"):
        file.unlink()
    return {shared_memory.FOLDER / f"{name}_port26661" for name in ("fastdds", "fastrtps")}


@pytest.mark.parametrize(
    ("trace", "avoided"), [("a lock", True), ("a peer's copy", True), ("a mark", True), ("an old mark", False)]
)
def test_a_port_is_avoided_for_any_trace_of_a_killed_owner(first_ports, trace, avoided):
    if trace == "a lock":
        with python(JOIN) as killed:
            assert any(b"joined" in line for line in killed.stdout)
    with contextlib.ExitStack() as peer:
        for port in first_ports:
            if trace == "a peer's copy":
                port.write_bytes(bytes(4096))
                with port.open("r+b") as file:
                    peer.enter_context(mmap.mmap(file.fileno(), 0))
                port.unlink()
            elif "mark" in trace:
                shared_memory.mark_of(port).touch()
                os.utime(shared_memory.mark_of(port), (0, 0) if trace == "an old mark" else None)
        with contextlib.closing(Driver("/")):
            assert first_ports.isdisjoint(shared_memory.owned_ports()) == avoided


@pytest.mark.parametrize("content", [b"", bytes(52400)], ids=["empty", "blank"])
def test_a_node_that_starts_frees_whoever_waits_for_a_half_made_port(first_ports, content):
    for port in first_ports:
        port.write_bytes(content)
    with python(JOIN) as camera:
        camera.stdout.readline()
        assert not select.select([camera.stdout], [], [], 1)[0]
        with Supervisor({"verifier": "none"}):
            assert select.select([camera.stdout], [], [], 30)[0]
        assert b"joined" in camera.communicate(timeout=30)[0]


def test_a_node_leaves_while_another_is_being_discovered(tmp_path):
    if not shutil.which("cc"):
        pytest.skip("needs a C compiler")
    subprocess.run(["cc", "-shared", "-fPIC", "-o", tmp_path / "slow.so", "-xc", "-"], input=SLOW.encode(), check=True)
    with python(CHURN) as peer:
        peer.stdout.readline()
        with python(LEAVE, LD_PRELOAD=str(tmp_path / "slow.so")) as node:
            assert node.wait(60) == 0
        peer.communicate(timeout=30)


@pytest.mark.parametrize(
    ("method", "runs_for"),
    [("create_subscription", 60), ("diagnose", 60), ("destroy_node", 5)],
    ids=["joining", "running", "leaving"],
)
def test_a_node_ends_when_it_is_stuck_and_no_sooner(method, runs_for):
    with python(STUCK.format(method=method, runs_for=runs_for)) as node:
        assert node.wait(30) == -signal.SIGALRM
        assert b"stuck" in node.stdout.read()


def test_a_node_whose_port_is_removed_says_so_and_is_started_again(nodes, capfd):
    driver = nodes()
    ports, tracker = ports_of(driver), driver.supervisor.processes["tracker"]
    assert not driver.wait(PATIENCE + 1, tracker.poll)
    for port in ports:
        port.unlink()
    assert driver.wait(30, lambda: driver.supervisor.processes["tracker"] is not tracker)
    assert "was removed" in capfd.readouterr().err
    assert all(port.exists() for port in ports_of(driver))


def test_a_thawed_node_is_started_again_only_if_it_hears_nothing(nodes, capfd):
    def freeze():
        tracker.send_signal(signal.SIGSTOP)
        driver.wait(4)
        tracker.send_signal(signal.SIGCONT)

    driver = nodes()
    driver.connect(HERE.image)
    tracker = driver.supervisor.processes["tracker"]
    freeze()
    end = time.monotonic() + PATIENCE + 3
    driver.wait(1)  # Traffic while it reopens its port could strand it.
    stream_until(driver, [HERE.image], lambda _: time.monotonic() > end)
    assert tracker.poll() is None
    freeze()
    assert driver.wait(30, lambda: driver.supervisor.processes["tracker"] is not tracker)
    assert "reopened" in capfd.readouterr().err


def test_a_message_that_is_cut_short_is_dropped_with_a_warning(nodes, capfd):
    driver = nodes(f"box:={HERE.box}")
    driver.connect(HERE.image)
    tracker, camera = driver.supervisor.processes["tracker"], driver.node.create_publisher(Image, "image_raw", 1)
    half = serialize_message(Image(data=bytes(200_000)))[:100_000]

    def warned(_):
        camera.publish(half)
        driver.wait(0.1)
        return "not a whole Image" in capfd.readouterr().err

    assert stream_until(driver, [HERE.image], warned).state == TargetBox.TRACKING
    assert tracker.poll() is None
