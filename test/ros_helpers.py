"""What the node tests do to real nodes, besides showing them images."""

import contextlib
import functools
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


def collect(driver, kind, topic, qos=50):
    """A list that grows with the topic's messages. It returns once a publisher is known, so that none is missed."""
    messages = []
    subscription = driver.node.create_subscription(kind, topic, messages.append, qos)
    assert driver.wait(60, lambda: driver.node.count_publishers(subscription.topic_name))
    return messages


def publisher(driver, kind, topic, qos=10):
    """It returns once a subscriber is known."""
    made = driver.node.create_publisher(kind, topic, qos)
    assert driver.wait(60, made.get_subscription_count)
    return made


def descendants(pid):
    children = [int(child) for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]
    return [*children, *(further for child in children for further in descendants(child))]


def segments_of(pid):
    """The shared memory that a process sends from or reads."""
    return set(re.findall(r"/dev/shm/fast[a-z]+_[0-9a-f]{16}$", Path(f"/proc/{pid}/maps").read_text(), re.MULTILINE))


@contextlib.contextmanager
def running(*command, **options):
    # A shell starts its background jobs with SIGINT ignored, which would be passed on.
    interruptible = functools.partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, start_new_session=True, text=True, preexec_fn=interruptible, **options) as process:
        try:
            yield process
        finally:
            for number in (signal.SIGINT, signal.SIGKILL):
                with contextlib.suppress(ProcessLookupError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(10)
