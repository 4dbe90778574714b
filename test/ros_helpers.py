"""What the node tests do to real nodes, besides showing them images."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from rcl_interfaces.srv import SetParameters
from rclpy.parameter import Parameter

#: A busy machine must not make gaps in the images, or replies too late, where a test is about something else.
PATIENT = ("loop.longest_gap:=10", "camera_timeout:=60", "loop.verified_for:=3")


def set_parameter(driver, node, name, value):
    parameter = Parameter(name, value=value).to_parameter_msg()
    return driver.call(SetParameters, f"{node}/set_parameters", parameters=[parameter]).results[0]


@contextlib.contextmanager
def parameter(driver, name, value):
    """The tracker's, for a while."""
    assert set_parameter(driver, "tracker", name, value).successful
    yield
    patient = dict(word.split(":=") for word in PATIENT)
    assert set_parameter(driver, "tracker", name, float(patient[name])).successful


def transition(driver, node, *labels):
    return all(
        driver.call(ChangeState, f"{node}/change_state", timeout=120, transition=Transition(label=label)).success
        for label in labels
    )


def status(driver, node="tracker"):
    return driver.diagnostics.get(node, {}).get("message", "")


def descendants(pid):
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return [*children, *(further for child in children for further in descendants(child))]


def segments_of(pid):
    """The shared memory that a process sends from or reads."""
    return set(re.findall(r"/dev/shm/fast[a-z]+_[0-9a-f]{16}$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE))


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen(command, start_new_session=True, text=True, **options) as process:
        try:
            yield process
        finally:
            for number in (signal.SIGINT, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(10)
