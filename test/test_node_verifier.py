"""Trackers and the real verifier: shared, clicked, deactivated, stopped and killed."""

import os
import signal
import time
from pathlib import Path

import pytest
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from geometry_msgs.msg import Point, PointStamped
from ptav_ros.msg import TargetBox
from ptav_ros.srv import ListTargets, TargetFile
from ros_helpers import PATIENT, collect, descendants, parameter, publisher, segments_of, status, transition
from std_srvs.srv import Trigger

from ptav_ros.evaluation.node_benchmarks import resident_megabytes
from ptav_ros.ros.conversions import box_of, nanoseconds
from ptav_ros.ros.supervisor import Supervisor
from ptav_ros.simulation.driver import Driver

HERE, THERE = person_at(1.5), person_at(-1.5)


@pytest.fixture(scope="module")
def shared(models, module_nodes):
    """The verifier starts late: after the tracker has taken `box`."""
    driver = module_nodes("verifier:=fusion", f"box:={HERE.box}", *PATIENT)
    verifier = driver.supervisor.processes["verifier"]
    verifier.send_signal(signal.SIGSTOP)
    first = driver.answers[driver.connect(HERE.image)].message
    verifier.send_signal(signal.SIGCONT)
    assert (first.state, nanoseconds(first.verified_stamp)) == (TargetBox.TRACKING, 0)
    assert verified(driver, HERE).target_id == first.target_id
    driver.clicks = publisher(driver, PointStamped, "target_click")
    return driver


@pytest.fixture
def driver(shared):
    """With the person on the left as a new, verified target."""
    shared.set_target(HERE.box, shared.connect(HERE.image))
    shared.target_id = verified(shared, HERE).target_id
    return shared


def is_verified(message, since):
    return message.state == TargetBox.TRACKING and nanoseconds(message.verified_stamp) > since


def verified(driver, shot):
    """The first box on the person that the verifier has passed from now on."""
    since = time.time_ns()
    message = stream_until(driver, [shot.image], lambda m: is_verified(m, since), 60)
    assert box_of(message).iou(shot.box) > 0.6
    return message


def unverified(driver):
    """Wait for the state to drop, and for the diagnostics to say why."""
    driver.diagnostics.clear()
    with parameter(driver, "loop.verified_for", 0.3):
        message = stream_until(driver, [HERE.image], lambda _: "not answering" in status(driver))
    assert message.state == TargetBox.UNCERTAIN
    return message


def click(driver, x, y):
    driver.clicks.publish(PointStamped(point=Point(x=float(x), y=float(y))))


def test_only_the_tracker_uses_shared_memory(driver):
    processes = driver.supervisor.processes
    assert segments_of(processes["tracker"].pid)
    assert not segments_of(processes["verifier"].pid)


def test_the_state_drops_and_verification_resumes_with_the_same_target_after_each_fault(driver):
    processes = driver.supervisor.processes
    regained = collect(driver, TargetBox, "target_regained")
    processes["verifier"].send_signal(signal.SIGSTOP)
    unverified(driver)
    processes["verifier"].send_signal(signal.SIGCONT)
    assert verified(driver, HERE).target_id == driver.target_id
    assert not regained

    bereft = processes["verifier"]
    os.kill(descendants(bereft.pid)[0], signal.SIGKILL)  # as the kernel does when memory runs out
    assert verified(driver, THERE).target_id == driver.target_id
    assert processes["verifier"] is not bereft
    assert driver.wait(5, lambda: regained)
    assert box_of(regained[0]).iou(THERE.box) > 0.6

    processes["tracker"].kill()  # The `box` argument now shows only grass, and must not be used again.
    assert verified(driver, person_at(0)).target_id == driver.target_id
    assert driver.diagnostics["verifier"]["device"].startswith(("cpu", "cuda"))


def test_a_deactivated_verifier_lowers_the_state_and_a_cleaned_up_one_frees_its_memory(driver):
    pid = driver.supervisor.processes["verifier"].pid
    assert transition(driver, "verifier", "deactivate")
    unverified(driver)
    loaded = resident_megabytes(pid)
    assert transition(driver, "verifier", "cleanup")
    assert not descendants(pid)
    assert resident_megabytes(pid) < 0.4 * loaded
    assert transition(driver, "verifier", "configure", "activate")
    assert verified(driver, HERE).target_id == driver.target_id


def test_an_operator_confirms_an_uncertain_box(driver):
    assert "TRACKING" in driver.call(Trigger, "confirm_target").message
    assert transition(driver, "verifier", "deactivate")
    end = time.monotonic() + 3.5
    stream_until(driver, [HERE.image], lambda m: m.state == TargetBox.UNCERTAIN and time.monotonic() > end)
    assert driver.call(Trigger, "confirm_target").success
    assert driver.answers[driver.connect(HERE.image)].message.state == TargetBox.TRACKING
    assert transition(driver, "verifier", "activate")
    assert verified(driver, HERE).target_id == driver.target_id


def test_targets_are_saved_listed_searched_for_and_deleted(driver):
    folder = Path(os.environ["ROS_HOME"])
    assert driver.call(ListTargets, "list_targets").names == []
    for name in ("red", "again"):
        assert driver.call(TargetFile, "save_target", name=name).success
    assert "exists" in driver.call(TargetFile, "save_target", name="red").message
    for name in ("../targets/red", str(folder / "red"), "", "a/b"):
        for service in ("save_target", "load_target", "delete_target"):
            assert not driver.call(TargetFile, service, name=name).success
    assert driver.call(ListTargets, "list_targets").names == ["again", "red"]
    assert driver.call(TargetFile, "delete_target", name="again").success
    assert "are: red" in driver.call(TargetFile, "delete_target", name="again").message
    assert list(folder.rglob("*.npz")) == [folder / "ptav_ros/targets/red.npz"]

    assert driver.call(TargetFile, "save_target", name="राम").success
    for stem in ("red (copy)", "._red", os.fsdecode(b"Zo\xeb")):  # as other computers leave them
        (folder / f"ptav_ros/targets/{stem}.npz").touch()
    assert driver.call(ListTargets, "list_targets").names == ["red", "red (copy)", "राम"]
    assert driver.call(TargetFile, "delete_target", name="red (copy)").success

    driver.call(Trigger, "clear_target")
    assert "no target" in driver.call(TargetFile, "save_target", name="none").message
    assert "are: red" in driver.call(TargetFile, "load_target", name="blue").message
    assert driver.call(TargetFile, "load_target", name="red").success
    verified(driver, THERE)


def test_the_last_of_six_clicks_sets_the_target(driver):
    driver.call(Trigger, "clear_target")
    for number in range(5):
        click(driver, 200 + 20 * number, 30 + 40 * number)
        driver.wait(0.02)
    click(driver, HERE.box.cx, HERE.box.cy - 10)
    stream_until(driver, [HERE.image], lambda m: m.width and box_of(m).iou(HERE.box) > 0.6)
    verified(driver, HERE)


def test_a_click_waits_for_a_verifier_that_is_not_ready_yet(driver):
    driver.call(Trigger, "clear_target")
    assert transition(driver, "verifier", "deactivate")
    driver.wait(0.5)
    click(driver, HERE.box.cx, HERE.box.cy - 10)
    driver.wait(0.5)
    assert transition(driver, "verifier", "activate")
    verified(driver, HERE)


def test_a_second_tracker_shares_the_verifier_and_its_click_outlasts_its_history(driver):
    """Two frames of history are gone before any click is answered, as at 60 Hz or 1080p on a slow computer."""
    arguments = dict(word.split(":=") for word in (*PATIENT, "loop.history:=2", "compress:=true"))
    namespace = driver.node.get_namespace()
    supervisor = Supervisor({"namespace": f"{namespace}_rear", "shared_verifier": f"{namespace}/verifier", **arguments})
    rear = Driver(supervisor.graph.namespace)
    newest = {}

    def both(message):
        newest["rear"] = rear.answers[rear.connect(THERE.image)].message
        return is_verified(message, since) and is_verified(newest["rear"], since)

    with supervisor:
        assert supervisor.graph.nodes == ["tracker"]
        rear.connect(THERE.image)
        rear.clicks = publisher(rear, PointStamped, "target_click")
        click(rear, THERE.box.cx, THERE.box.cy - 10)
        verified(rear, THERE)
        for _ in range(3):
            since = time.time_ns()
            front = stream_until(driver, [HERE.image], both)
    rear.close()
    assert front.target_id == driver.target_id
    assert box_of(front).iou(HERE.box) > 0.6
    assert box_of(newest["rear"]).iou(THERE.box) > 0.6
