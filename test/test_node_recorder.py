"""The recorder beside the real tracker and verifier."""

import signal
import time
from pathlib import Path

import pytest
from footage import person_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from mcap.reader import make_reader
from ptav_ros.msg import TargetBox, VerifyFeedback
from rclpy.serialization import deserialize_message
from ros_helpers import PATIENT, set_parameter, status
from std_srvs.srv import Trigger

from ptav_ros.cli.main import main
from ptav_ros.loop.messages import State
from ptav_ros.media.results import read_results
from ptav_ros.ros.conversions import box_of, nanoseconds

HERE, GONE, THERE = person_at(1.5), person_at(50), person_at(-1.5)


def messages(path, topic, kind):
    with path.open("rb") as file:
        return [deserialize_message(m.data, kind) for *_, m in make_reader(file).iter_messages([topic])]


def test_a_loss_and_a_request_are_recorded_and_the_target_is_found_again_in_the_replay(models, nodes, tmp_path):
    folder = tmp_path / "records"
    settings = "recorder.on_loss:=true", "recorder.before:=0.5", "recorder.after:=1", f"recorder.folder:={folder}"
    driver = nodes("verifier:=fusion", "loop.lost_after:=0.3", *settings, *PATIENT)
    processes = driver.supervisor.processes
    assert "nothing to record" in driver.call(Trigger, "save_record").message

    # Boxes do not wait for the recorder, and one that starts after the target was set still learns of it.
    processes["recorder"].send_signal(signal.SIGSTOP)
    driver.set_target(HERE.box, driver.connect(HERE.image))
    stream_until(driver, [HERE.image], lambda m: nanoseconds(m.verified_stamp))
    processes["recorder"].terminate()
    processes["recorder"].send_signal(signal.SIGCONT)
    processes["recorder"].wait()
    driver.supervisor.start("recorder")
    driver.wait(0.1)
    driver.diagnostics.clear()
    stream_until(driver, [HERE.image], lambda _: float(driver.diagnostics.get("recorder", {}).get("seconds held", 0)))
    assert not list(folder.glob("*.mcap"))

    stream_until(driver, [GONE.image], lambda _: list(folder.glob("*.mcap")))
    (loss,) = folder.glob("*_loss_*.mcap")
    boxes = messages(loss, "/target_bbox", TargetBox)
    assert (boxes[0].state, boxes[-1].state) == (TargetBox.TRACKING, TargetBox.LOST)
    assert box_of(boxes[0]).iou(HERE.box) > 0.6
    assert {verdict.target_id for verdict in messages(loss, "/verdicts", VerifyFeedback)} == {boxes[0].target_id}

    # This record starts while the target is hidden, and is cut short by the end of the launch.
    assert set_parameter(driver, "recorder", "recorder.after", 60.0).successful
    hidden = Path(driver.call(Trigger, "save_record").message)
    stream_until(driver, [THERE.image], lambda m: m.state == TargetBox.TRACKING)
    until = time.monotonic() + 1
    stream_until(driver, [THERE.image], lambda _: time.monotonic() > until)
    assert (status(driver, "recorder"), hidden.exists()) == ("recording", False)
    processes["recorder"].terminate()
    assert processes["recorder"].wait() == 0

    assert main(["track", str(hidden), "--out", str(tmp_path / "out.csv")]) == 0
    first, *_, last = (result.estimate for result in read_results(tmp_path / "out.csv"))
    assert (first.state, last.state) == (State.LOST, State.TRACKING)
    assert last.box.iou(THERE.box) > 0.6
