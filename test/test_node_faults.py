"""The tracker and the real verifier as processes that are stopped, killed and starved."""

import os
import re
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
from std_srvs.srv import Trigger

from ptav_ros.ros.conversions import box_of, nanoseconds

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


@pytest.mark.parametrize("lacking", ["models", "onnxruntime"])
def test_a_verifier_that_cannot_start_leaves_the_tracker_running_and_says_why(nodes, tmp_path, monkeypatch, lacking):
    if lacking == "models":
        pytest.importorskip("torch", reason="the verifiers need torch")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path))
        monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    else:
        (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['onnxruntime'] = None")
        monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    driver = nodes("verifier:=fusion", f"box:={HERE.box}")
    message = stream_until(driver, [HERE.image], lambda _: "verifier" in driver.diagnostics)
    assert message.state == TargetBox.TRACKING
    assert "unverified" in driver.diagnostics["verifier"]["message"]
    assert lacking in driver.diagnostics["verifier"]["message"]


def segments_of(process):
    """The shared memory that a process sends from or reads."""
    return re.findall(r"/dev/shm/fast[a-z]+_[0-9a-f]{16}$", Path(f"/proc/{process}/maps").read_text(), re.MULTILINE)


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
        while not all(segments := [segments_of(child) for child in children]):
            time.sleep(0.1)
        (os.killpg if number == signal.SIGINT else os.kill)(up.pid, number)  # Ctrl-C goes to the whole group.
        assert "Traceback" not in up.stderr.read()
    assert up.returncode == 0
    assert len(children) >= 2
    assert not any(Path("/proc", child).exists() for child in children)
    assert not any(map(os.path.exists, set().union(*segments))), "Fast DDS was cut short"
