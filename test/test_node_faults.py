"""Nodes that cannot start, and nodes that are told to stop."""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from footage import person_at, stream_until, write_sequence

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.msg import TargetBox
from ros_helpers import descendants, running, segments_of, status

from ptav_ros.errors import InputError

HERE = person_at(1.5)
#: What each fault does at the start of every Python process.
FAULTS = {
    "models": "import os; os.environ.update(HF_HUB_CACHE=os.path.dirname(__file__), HF_HUB_OFFLINE='1')",
    "onnxruntime": "import sys; sys.modules['onnxruntime'] = None",
    "SIGILL": "import os, sys; 'ptav_ros.ros.worker' in sys.orig_argv and os.kill(os.getpid(), 4)",
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_verifier_that_cannot_load_says_why_once_and_leaves_the_tracker_running(
    nodes, tmp_path, monkeypatch, capfd, fault
):
    (tmp_path / "sitecustomize.py").write_text(FAULTS[fault])
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    driver = nodes("verifier:=fusion", f"box:={HERE.box}", "loop.verified_for:=0.3")
    verifier = driver.supervisor.processes["verifier"]
    stream_until(driver, [HERE.image], lambda m: m.state == TargetBox.UNCERTAIN and fault in status(driver, "verifier"))
    assert not driver.wait(1.2, verifier.poll)
    assert capfd.readouterr().err.count("cannot load") == 1


def test_input_that_a_node_refuses_ends_the_launch_but_a_failed_restart_does_not(nodes, tmp_path):
    with pytest.raises(InputError, match="exit code 2"):
        nodes("tracker:=nano", f"nano_weights:={tmp_path}").wait(60)
    driver = nodes()
    driver.connect(HERE.image)
    processes, parameters = driver.supervisor.processes, driver.supervisor.graph.params_file
    good = parameters.read_text()
    parameters.write_text(good.replace("agile", "unknown"))
    processes["tracker"].kill()
    assert driver.wait(60, lambda: processes["tracker"].returncode == 2)
    parameters.write_text(good)
    driver.connect(HERE.image)


@pytest.mark.parametrize(
    ("moment", "number"), [("loading", signal.SIGTERM), ("idle", signal.SIGHUP), ("inferring", signal.SIGINT)]
)
def test_ptav_up_stops_cleanly(models, tmp_path, moment, number):
    write_sequence(tmp_path / "seq", 200)
    more = [f"source:={tmp_path / 'seq'}", "box:=140,100,40,48", "fps:=8"] if moment == "inferring" else []
    command = [sys.executable, "-m", "ptav_ros", "up", f"namespace:=up_{os.getpid()}", *more]
    with running(*command, stderr=subprocess.PIPE) as up:
        if moment != "loading":
            assert any("verifier is ready" in line for line in up.stderr)
        if moment == "inferring":
            time.sleep(2)
        while len(children := descendants(up.pid)) < 3 or not (segments := segments_of(children[0])):
            time.sleep(0.02)
        os.killpg(up.pid, number)  # as a terminal does
        assert "Traceback" not in up.stderr.read()
        assert up.wait(30) == 0
    assert not any(Path(f"/proc/{child}").exists() for child in children)
    assert not any(map(os.path.exists, segments)), "Fast DDS was cut short"


def test_demos_and_tests_keep_away_from_a_robots_domain_and_topics(nodes):
    with pytest.raises(InputError, match=r"follower\.topic is /cmd_vel"):
        nodes("follow:=true", "follower.topic:=/cmd_vel")
    program = (
        "import os; from ptav_ros.simulation.isolation import isolate; isolate(); print(os.environ['ROS_DOMAIN_ID'])"
    )
    other = subprocess.check_output([sys.executable, "-c", program], env=os.environ | {"ROS_DOMAIN_ID": "0"})
    assert int(other) != int(os.environ["ROS_DOMAIN_ID"])
    assert min(int(other), int(os.environ["ROS_DOMAIN_ID"])) > 101
