"""`ros2 launch`, and `ptav select` in a real window."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys

import pytest
from footage import drifting, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.msg import TargetBox

from ptav_ros.ros.conversions import box_of
from ptav_ros.simulation.driver import Driver

FRAMES, TRUTH = drifting(40)


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@pytest.fixture
def launch():
    pytest.importorskip("launch_ros", reason="`ros2 launch` is not among the ROS wheels: source a full ROS 2")
    return "ros2", "launch", "ptav_ros", "track.launch.py", "verifier:=none"


def test_launch_takes_a_parameter_file_and_respawns_a_node(launch, tmp_path):
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    box: [{TRUTH[0]}]\n    loop: {{lost_after: 2}}\n")
    namespace, images = f"/launch_{os.getpid()}", [FRAMES[0].pixels]
    arguments = f"namespace:={namespace}", f"params_file:={tmp_path / 'p.yaml'}"
    with (
        running(*launch, *arguments, stdout=subprocess.PIPE) as process,
        contextlib.closing(Driver(namespace)) as driver,
    ):
        assert box_of(stream_until(driver, images, lambda m: m.state == TargetBox.TRACKING)).iou(TRUTH[0]) > 0.9
        driver.wait(0.3)
        started = next(line for line in process.stdout if "process started with pid" in line)
        os.kill(int(started.rpartition("[")[2].strip("]\n")), signal.SIGKILL)
        stream_until(driver, images, lambda m: m.state == TargetBox.IDLE)  # With no verifier it cannot search.
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stdout.read()
        assert process.wait(10) == 0


def test_launch_refuses_an_unknown_argument(launch):
    result = subprocess.run([*launch, "trakcer:=kcf"], capture_output=True, text=True, timeout=60)
    assert result.returncode
    assert "Did you mean tracker?" in result.stdout + result.stderr


def test_a_box_dragged_on_a_frozen_frame_is_tracked_forward(nodes, monkeypatch):
    pytest.importorskip("tkinter")
    if not (shutil.which("Xvfb") and shutil.which("xdotool")):
        pytest.skip("needs Xvfb and xdotool")

    def xdotool(*words):
        return subprocess.run(["xdotool", *map(str, words)], capture_output=True, text=True).stdout

    def show(images):
        for image in images:
            driver.show(image)
            driver.wait(0.05)

    driver, box = nodes(), TRUTH[0]
    with running("Xvfb", "-displayfd", "1", "-nolisten", "tcp", stdout=subprocess.PIPE) as screen:
        monkeypatch.setenv("DISPLAY", f":{screen.stdout.readline().strip()}")
        with running(sys.executable, "-m", "ptav_ros", "select", f"namespace:={driver.node.get_namespace()}") as select:
            stream_until(
                driver,
                [FRAMES[0].pixels],
                lambda _: "Geometry: 320x" in xdotool("search", "--name", "ptav select", "getwindowgeometry"),
            )
            window = xdotool("search", "--name", "ptav select").split()[0]
            xdotool("mousemove", "--window", window, box.x, box.y, "mousedown", 1)
            show(
                [FRAMES[0].pixels] * 5 + [frame.pixels for frame in FRAMES]
            )  # The target leaves the box that is being drawn.
            xdotool("mousemove", "--window", window, box.right, box.bottom, "mouseup", 1)
            assert (
                box_of(stream_until(driver, [FRAMES[-1].pixels], lambda m: m.state == TargetBox.TRACKING, 10)).iou(
                    TRUTH[-1]
                )
                > 0.8
            )
            select.terminate()
            assert select.wait(10) == 0
