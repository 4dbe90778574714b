"""The tracker and the real verifier as processes that are stopped, killed and starved."""

import contextlib
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from footage import person_at, stream_until, write_sequence

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from geometry_msgs.msg import Point, PointStamped
from ptav_ros.msg import TargetBox
from ptav_ros.srv import TargetFile
from rclpy.serialization import serialize_message
from sensor_msgs.msg import Image
from std_srvs.srv import Trigger

from ptav_ros.nodes import shared_memory
from ptav_ros.nodes.conversions import box_of, nanoseconds
from ptav_ros.nodes.driver import Driver
from ptav_ros.nodes.supervisor import Supervisor

HERE, THERE = person_at(1.5), person_at(-1.5)


def verified(driver, shot):
    """The first box on the person that the verifier has passed from now on."""
    since = time.time_ns()
    message = stream_until(
        driver, [shot.image], lambda m: m.state == TargetBox.TRACKING and nanoseconds(m.verified_stamp) > since
    )
    assert box_of(message).iou(shot.box) > 0.6
    return message


def test_verification_resumes_with_the_same_target_after_each_fault(models, nodes):
    driver = nodes("verifier:=fusion", f"box:={HERE.box}", "loop.verifier_timeout:=0.5")
    processes, clicks = driver.supervisor.processes, driver.node.create_publisher(PointStamped, "target_click", 1)
    processes["verifier"].send_signal(signal.SIGSTOP)  # so it starts late
    first = driver.answers[driver.connect(HERE.image)].message
    assert (first.state, nanoseconds(first.verified_stamp)) == (TargetBox.TRACKING, 0)
    processes["verifier"].send_signal(signal.SIGCONT)
    assert verified(driver, HERE).target_id == first.target_id

    processes["verifier"].send_signal(signal.SIGSTOP)
    driver.diagnostics.clear()
    alone = stream_until(
        driver, [HERE.image], lambda _: "unverified" in driver.diagnostics.get("tracker", {}).get("message", "")
    )
    assert alone.state == TargetBox.TRACKING
    processes["verifier"].send_signal(signal.SIGCONT)
    assert verified(driver, HERE).target_id == first.target_id

    processes["verifier"].kill()
    assert verified(driver, THERE).target_id == first.target_id

    starved = processes["verifier"]
    resource.prlimit(starved.pid, resource.RLIMIT_AS, (2**20, 2**20))
    clicks.publish(PointStamped(point=Point(x=THERE.box.cx, y=THERE.box.cy)))  # That needs more than it has in hand.
    stream_until(driver, [THERE.image], lambda _: processes["verifier"] is not starved)
    assert verified(driver, THERE).target_id == first.target_id

    processes["tracker"].kill()  # The `box` argument now shows only grass, and must not be used again.
    assert verified(driver, person_at(0)).target_id == first.target_id
    assert driver.diagnostics["verifier"]["device"].startswith(("cpu", "cuda"))


def ports_of(driver):
    driver.connect(HERE.image)
    ports = shared_memory.owned(shared_memory.PORT, driver.supervisor.processes["tracker"].pid)
    assert ports
    return ports


def test_a_respawned_node_keeps_off_the_ports_of_the_killed_one():
    def ports():
        # A peer that sees the death usually clears the ports away, so this one does not stay.
        with shared_memory.fresh_ports():  # or it would take them itself
            driver = Driver(supervisor.graph.namespace)
        with contextlib.closing(driver):
            driver.supervisor = supervisor
            return ports_of(driver)

    with Supervisor({"verifier": "none", "namespace": f"respawn_{os.getpid()}"}) as supervisor:
        before, tracker = ports(), supervisor.processes["tracker"]
        tracker.kill()
        while supervisor.processes["tracker"] is tracker:
            supervisor.poll()
            time.sleep(0.05)
        assert before.isdisjoint(ports())


def test_a_node_whose_port_is_removed_says_so_and_is_started_again(nodes, capfd):
    driver = nodes()
    ports, tracker = ports_of(driver), driver.supervisor.processes["tracker"]
    assert not driver.wait(shared_memory.PATIENCE + 1, tracker.poll)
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
    end = time.monotonic() + shared_memory.PATIENCE + 3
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


def test_a_target_is_clicked_saved_and_searched_for(models, nodes, tmp_path):
    driver = nodes("verifier:=fusion", "compress:=true")
    clicks = driver.node.create_publisher(PointStamped, "target_click", 1)
    driver.await_verifier()
    driver.connect(HERE.image)
    assert "no target" in driver.call(TargetFile, "save_target", name="red").message
    clicks.publish(PointStamped(point=Point(x=HERE.box.cx, y=HERE.box.cy - 10)))
    verified(driver, HERE)

    assert driver.call(TargetFile, "save_target", name="red").success
    assert "exists" in driver.call(TargetFile, "save_target", name="red").message
    for name in ("../red", str(tmp_path / "red"), "", "a/b"):
        assert not driver.call(TargetFile, "save_target", name=name).success
        assert not driver.call(TargetFile, "load_target", name=name).success
    assert list(tmp_path.rglob("*.npz")) == [tmp_path / "ros/ptav_ros/targets/red.npz"]

    driver.call(Trigger, "clear_target")
    assert "are: red" in driver.call(TargetFile, "load_target", name="blue").message
    assert driver.call(TargetFile, "load_target", name="red").success
    verified(driver, THERE)


@pytest.mark.parametrize("lacking", ["models", "torch"])
def test_a_verifier_that_cannot_start_leaves_the_tracker_running_and_says_why(nodes, tmp_path, monkeypatch, lacking):
    if lacking == "models":
        pytest.importorskip("torch", reason="the verifiers need torch")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    else:
        (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    driver = nodes("verifier:=fusion", f"box:={HERE.box}")
    message = stream_until(driver, [HERE.image], lambda _: "verifier" in driver.diagnostics)
    assert message.state == TargetBox.TRACKING
    assert "unverified" in driver.diagnostics["verifier"]["message"]
    assert lacking in driver.diagnostics["verifier"]["message"]


@pytest.mark.parametrize(
    ("moment", "number"), [("loading", signal.SIGINT), ("idle", signal.SIGTERM), ("inferring", signal.SIGINT)]
)
def test_ptav_up_stops_cleanly(models, tmp_path, moment, number):
    write_sequence(tmp_path / "seq", 200)
    more = [f"source:={tmp_path / 'seq'}", "box:=140,100,40,48", "fps:=8"] if moment == "inferring" else []
    command = [sys.executable, "-m", "ptav_ros", "up", f"namespace:=up_{os.getpid()}", *more]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as up:
        if moment != "loading":
            assert "ready" in next(line for line in up.stderr if "verifier is" in line)
        time.sleep(1.5)
        children = Path(f"/proc/{up.pid}/task/{up.pid}/children").read_text().split()
        while not all(segments := [shared_memory.owned(shared_memory.SEGMENT, child) for child in children]):
            time.sleep(0.1)
        (os.killpg if number == signal.SIGINT else os.kill)(up.pid, number)  # Ctrl-C goes to the whole group.
        assert "Traceback" not in up.stderr.read()
    assert up.returncode == 0
    assert len(children) >= 2
    assert not any(Path("/proc", child).exists() for child in children)
    assert not any(segment.exists() for segment in set().union(*segments))
