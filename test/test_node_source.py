"""The source node."""

from types import SimpleNamespace

import numpy as np
import pytest
from footage import drifting, write_sequence

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.msg import TargetBox
from ros_helpers import PATIENT, collect, status, transition
from sensor_msgs.msg import CameraInfo

from ptav_ros.errors import InputError
from ptav_ros.media.encoders import encode, write_bag
from ptav_ros.ros.conversions import box_of, nanoseconds

FRAMES, TRUTH = drifting(30)


def play_to_the_end(driver):
    with pytest.raises(InputError, match="exit code 0"):
        driver.wait(60)
    return [answer.message for answer in driver.answers.values()]


def test_a_file_waits_for_the_verifier_and_is_played_from_its_first_frame_to_its_end(models, nodes, tmp_path):
    write_sequence(tmp_path / "seq", 30)
    driver = nodes(
        "verifier:=fusion", "autostart:=false", f"source:={tmp_path / 'seq'}", f"box:={TRUTH[0]}", "fps:=15", *PATIENT
    )
    assert transition(driver, "tracker", "configure", "activate")
    assert transition(driver, "verifier", "configure")
    assert driver.wait(30, lambda: "the source is waiting" in status(driver))
    assert not driver.answers
    assert transition(driver, "verifier", "activate")
    boxes = play_to_the_end(driver)
    assert box_of(boxes[0]).iou(TRUTH[0]) > 0.99
    assert boxes[-1].state == TargetBox.TRACKING
    assert box_of(boxes[-1]).iou(TRUTH[-1]) > 0.7


def test_a_bag_is_played_with_its_own_times_and_calibration_though_no_simulated_clock_runs(nodes, tmp_path):
    times = np.cumsum([0.1, 0.3, 0.1, 0.2] * 3)
    images = [
        SimpleNamespace(**vars(encode(frame.pixels, "bgr8")), stamp=500 + seconds)
        for frame, seconds in zip(FRAMES, times, strict=False)
    ]
    matrices = {"d": np.zeros(5), "k": np.full(9, 300.0), "r": np.zeros(9), "p": np.zeros(12)}
    info = SimpleNamespace(height=240, width=320, distortion_model="", binning_x=0, binning_y=0, **matrices)
    write_bag(tmp_path / "bag", "MCAP", {"/a/image": images, "/a/camera_info": [info]})
    arguments = f"source:={tmp_path / 'bag'}", f"box:={TRUTH[0]}", "use_sim_time:=true", "autostart:=false"
    driver = nodes(*arguments, *PATIENT)
    # The clip is shorter than discovery can take, so it starts only once the driver has found both nodes.
    infos = collect(driver, CameraInfo, "camera_info")
    assert transition(driver, "tracker", "configure", "activate")
    last = play_to_the_end(driver)[-1]
    stamps = [nanoseconds(info.header.stamp) for info in infos[-8:]]
    assert min(stamps) > 0
    assert np.diff(stamps) / 1e9 == pytest.approx(np.diff(times[-8:]), abs=1e-4)
    assert (infos[-1].k[0], infos[-1].header) == (300, last.header)
    assert (last.state, last.header.frame_id) == (TargetBox.TRACKING, "camera")
