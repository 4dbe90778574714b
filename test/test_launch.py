"""The launch file under the real `ros2 launch`, alone and included."""

import contextlib
import os
import re
import signal
import subprocess

import pytest
from footage import drifting, stream_until, write_sequence

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ament_index_python import PackageNotFoundError, get_package_share_path
from ptav_ros.msg import TargetBox
from rcl_interfaces.srv import GetParameters
from rclpy.parameter import parameter_value_to_python
from ros_helpers import PATIENT, running, status

from ptav_ros.ros.conversions import box_of, nanoseconds
from ptav_ros.ros.dds import share_folder
from ptav_ros.simulation.driver import Driver

FRAMES, TRUTH = drifting(40)
OURS = share_folder() / "launch/track.launch.py"
PARENT = """
from launch import LaunchDescription
from launch.actions import ExecuteProcess, GroupAction, IncludeLaunchDescription, LogInfo
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import PushRosNamespace

def include(path, **arguments):
    return IncludeLaunchDescription(path, launch_arguments=arguments.items())

def show(name):
    return LogInfo(msg=[f"<{{name}}=", LaunchConfiguration(name, default="unset"), ">"])

def generate_launch_description():
    return LaunchDescription([{}])
"""


@pytest.fixture
def launch(tmp_path, monkeypatch):
    """Runs `ros2 launch`, with all its output on `stdout`."""
    pytest.importorskip("launch_ros", reason="`ros2 launch` is not among the ROS wheels: source a full ROS 2")
    monkeypatch.setenv("ROS_HOME", str(tmp_path / "ros"))
    monkeypatch.setenv("PYTHONUNBUFFERED", "1")
    with contextlib.ExitStack() as stack:
        yield lambda *words: stack.enter_context(
            running("ros2", "launch", *words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, cwd=tmp_path)
        )


@pytest.fixture
def driver_in(launch):
    with contextlib.ExitStack() as stack:
        yield lambda namespace: stack.enter_context(contextlib.closing(Driver(namespace)))


def parent(folder, *actions):
    (folder / "parent.launch.py").write_text(PARENT.format(", ".join(actions)))
    return folder / "parent.launch.py"


def ours(**arguments):
    return f"include({str(OURS)!r}, **{ {name: str(value) for name, value in arguments.items()} })"


def until(process, text):
    """The output up to the line that has `text`."""
    lines = []
    for line in process.stdout:
        lines.append(line)
        if text in line:
            return "".join(lines)
    pytest.fail("".join(lines))


def values(driver, node, *names):
    return [
        parameter_value_to_python(v) for v in driver.call(GetParameters, f"{node}/get_parameters", names=names).values
    ]


def ros2(*words):
    return subprocess.run(["ros2", *words, "--no-daemon"], capture_output=True, text=True, timeout=60)


def test_launch_takes_a_parameter_file_obeys_the_ros2_tools_and_respawns_nodes(launch, driver_in, tmp_path):
    (tmp_path / "p.yaml").write_text(f"/**:\n  ros__parameters:\n    box: [{TRUTH[0]}]\n    loop: {{lost_after: 2}}\n")
    process = launch(OURS, "verifier:=none", "follow:=true", "namespace:=alone", "params_file:=p.yaml", *PATIENT)
    driver, images = driver_in("/alone"), [FRAMES[0].pixels]
    assert box_of(stream_until(driver, images, lambda m: m.state == TargetBox.TRACKING)).iou(TRUTH[0]) > 0.9

    assert ros2("param", "set", "/alone/tracker", "loop.lost_after", "3", "--spin-time", "3").returncode == 0
    assert values(driver, "tracker", "loop.lost_after") == [3]

    pids = re.findall(r"started with pid \[(\d+)", until(process, "[follower-3]: process started"))
    for pid in pids:
        os.kill(int(pid), signal.SIGKILL)
    driver.diagnostics.clear()
    stream_until(driver, images, lambda m: m.state == TargetBox.IDLE)  # With no verifier it cannot search.
    until(process, "[follower-3]: process started")
    assert driver.wait(60, lambda: "disabled" in status(driver, "follower"))
    process.send_signal(signal.SIGINT)
    assert "Traceback" not in process.stdout.read()
    assert process.wait(10) == 0


@pytest.mark.parametrize("included", [False, True])
def test_launch_refuses_an_unknown_argument(launch, tmp_path, included):
    process = launch(parent(tmp_path, ours(trakcer="kcf"))) if included else launch(OURS, "trakcer:=kcf")
    assert "Did you mean tracker?" in process.stdout.read()
    assert process.wait(10)


def test_a_launch_of_its_own_ends_with_its_source(launch, tmp_path):
    write_sequence(tmp_path / "seq")
    process = launch(OURS, "verifier:=none", "namespace:=played", "source:=seq")
    output = process.communicate(timeout=60)[0]
    assert process.returncode == 0
    assert output.count("finished cleanly") == 2
    assert "ERROR" not in output


def test_our_exit_leaves_the_including_launch_running(launch, tmp_path):
    write_sequence(tmp_path / "seq")
    file = parent(
        tmp_path,
        "ExecuteProcess(cmd=['sh', '-c', 'until [ -e go ]; do sleep 0.1; done; echo outlived'], output='screen')",
        ours(verifier="none", namespace="played", source="seq"),
        ours(verifier="none", namespace="refused", tracker="nano", nano_weights=tmp_path),
    )
    process = launch(file)
    output = ""
    while output.count("finished cleanly") < 2 or "exit code 2" not in output:
        output += until(process, "process has")
    (tmp_path / "go").touch()
    output += until(process, "] outlived")
    output += process.stdout.read()
    assert process.wait(10) == 0
    assert output.count("exit code 2") == 1
    assert "escalating" not in output


@pytest.mark.parametrize("first", ["nav2", "ours"])
def test_beside_nav2_neither_sees_the_others_arguments(launch, driver_in, tmp_path, first):
    """Whichever comes first is given a parameter file and simulated time. The other must keep its defaults."""
    try:
        share = get_package_share_path("nav2_bringup")
    except PackageNotFoundError:
        pytest.skip("needs nav2_bringup")
    (tmp_path / "p.yaml").write_text("/**: {ros__parameters: {tracker: kcf}}")
    given = {"params_file": str(tmp_path / "p.yaml"), "use_sim_time": "true"}
    # Composed, and with no container, Nav2 starts no process.
    theirs = {"use_composition": "True", **(given if first == "nav2" else {})}
    nav2 = f"include({str(share / 'launch/navigation_launch.py')!r}, **{theirs})"
    actions = [nav2, ours(verifier="none", namespace=f"after_{first}", **(given if first == "ours" else {}))]
    order = actions if first == "nav2" else actions[::-1]
    process = launch(parent(tmp_path, *order, "show('params_file')", "show('use_sim_time')", "show('tracker')"))
    shown = dict(re.findall(r"<(\w+)=(.*)>", until(process, "<tracker=")))
    defaults = {"params_file": str(share / "params/nav2_params.yaml"), "use_sim_time": "false"}
    assert shown == {"tracker": "unset", **(given if first == "nav2" else defaults)}
    taken = values(driver_in(f"/after_{first}"), "tracker", "tracker", "use_sim_time")
    assert taken == (["kcf", True] if first == "ours" else ["agile", False])


def test_two_cameras_share_a_parameter_file_and_a_verifier(models, launch, driver_in, tmp_path):
    (tmp_path / "robot.yaml").write_text(f"""
/**: {{ros__parameters: {{box: [{TRUTH[0]}], robot_radius: 0.3, loop.verified_for: 3, loop.longest_gap: 10}}}}
amcl: {{ros__parameters: {{max_particles: 2000, tracker: particles}}}}
/robot/front/tracker: {{ros__parameters: {{loop.lost_after: 4}}}}
/robot/rear/tracker: {{ros__parameters: {{loop.lost_after: 5, shared_verifier: /robot/front/verifier}}}}
""")
    both = ", ".join(ours(namespace=side, params_file="robot.yaml") for side in ("front", "rear"))
    launch(parent(tmp_path, f"GroupAction([PushRosNamespace('robot'), {both}])"))
    for side, lost_after in (("front", 4), ("rear", 5)):
        driver = driver_in(f"/robot/{side}")
        message = stream_until(driver, [FRAMES[0].pixels], lambda m: nanoseconds(m.verified_stamp), 120)
        assert box_of(message).iou(TRUTH[0]) > 0.6
        assert values(driver, "tracker", "loop.lost_after") == [lost_after]

    def verifiers():
        return [space for name, space in driver.node.get_node_names_and_namespaces() if name == "verifier"]

    driver.wait(30, verifiers)  # This driver is new, and may have its boxes before it has discovered every node.
    assert verifiers() == ["/robot/front"]
