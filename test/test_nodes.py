"""The tracker node in its own process, over real DDS."""

import signal

import numpy as np
import pytest
from footage import drifting, patch_at, stream_until

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.msg import FrameFacts, Selection, TargetBox
from rcl_interfaces.srv import DescribeParameters
from rclpy.qos import qos_profile_sensor_data
from rclpy.serialization import serialize_message
from ros_helpers import PATIENT, collect, parameter, set_parameter, status, transition
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import CameraInfo, CompressedImage, Image
from std_srvs.srv import Trigger

from ptav_ros.box import Box
from ptav_ros.evaluation.node_benchmarks import soak
from ptav_ros.media.encoders import encode
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import box_of, nanoseconds, stamp_at
from ptav_ros.ros.subscriptions import MatchedSubscription
from ptav_ros.settings import make_config

FRAMES, TRUTH = drifting(60)
IMAGES = [frame.pixels for frame in FRAMES]


def answer(driver, image, stamp=None):
    driver.answers.clear()
    stamp = driver.show(image, stamp)
    assert driver.wait(5, lambda: stamp in driver.answers)
    return driver.answers[stamp].message


def holds(message, box):
    return message.state == TargetBox.TRACKING and box_of(message).iou(box) > 0.7


@pytest.fixture(scope="module")
def shared(module_nodes):
    return module_nodes(*PATIENT)


@pytest.fixture
def driver(shared):
    """The shared tracker, with no target, having seen the first frame."""
    shared.open_camera()
    shared.call(Trigger, "clear_target")
    shared.connect(IMAGES[0])
    return shared


def test_a_box_for_every_frame_from_setting_a_target_to_clearing_it(driver):
    stamps = [nanoseconds(answer(driver, image).header.stamp) for image in IMAGES[:30]]
    assert answer(driver, IMAGES[30]).state == TargetBox.IDLE

    response = driver.set_target(TRUTH[5], stamps[5])  # as an operator on a slow link would
    last = [answer(driver, image) for image in IMAGES[31:40]][-1]
    assert holds(last, TRUTH[39])
    assert (last.target_id, last.header.frame_id, nanoseconds(last.verified_stamp)) == (
        response.target_id,
        "camera_optical_frame",
        0,
    )

    for box, stamp, cause in (
        (Box(5, 5, 0, 0), 0, "small"),
        (Box(np.nan, 5, 9, 9), 0, "finite"),
        (Box(900, 5, 9, 9), 0, "outside"),
        (TRUTH[0], 5, "history"),
    ):
        refusal = driver.set_target(box, stamp)
        assert not refusal.success
        assert cause in refusal.message
    assert answer(driver, IMAGES[40]).target_id == response.target_id

    pictures = collect(driver, Image, "debug_image", 1)
    stream_until(
        driver,
        IMAGES[40:41],
        lambda _: pictures and "there is no verifier" in status(driver),
    )
    assert bytes(pictures[0].data) != IMAGES[40].tobytes()
    assert {"input rate (Hz)", "frame age (ms)", "dropped frames", "corrections", "state"} <= set(
        driver.diagnostics["tracker"]
    )

    (described,) = driver.call(DescribeParameters, "tracker/describe_parameters", names=["loop.history"]).descriptors
    assert "trace-back" in described.description
    assert described.integer_range[0].to_value == 3000

    assert driver.call(Trigger, "clear_target").success
    assert answer(driver, IMAGES[41]).state == TargetBox.IDLE


def test_each_box_comes_with_its_frames_facts(driver):
    facts = {}
    driver.node.create_subscription(
        FrameFacts, "tracker/frame_facts", lambda m: facts.update({nanoseconds(m.header.stamp): m}), 30
    )
    stream_until(driver, IMAGES[:1], lambda _: facts)
    driver.set_target(TRUTH[0])
    stamps = [nanoseconds(answer(driver, image).header.stamp) for image in (IMAGES[1], IMAGES[1], IMAGES[2])]
    assert driver.wait(5, lambda: stamps[-1] in facts)
    assert [facts[stamp].repeated for stamp in stamps] == [False, True, False]
    assert (facts[stamps[0]].width, facts[stamps[0]].height) == (320, 240)
    assert facts[stamps[-1]].scale == pytest.approx(1, abs=0.05)


def is_broken_by(driver, pause, step):
    """Whether the track breaks between two frames `pause` seconds apart, with stamps `step` seconds apart.

    The second frame is noisy, so that only an unbroken track makes it TRACKING.
    """
    noisy = np.clip(IMAGES[0] + np.random.default_rng(0).normal(0, 25, IMAGES[0].shape), 0, 255).astype(np.uint8)
    stamp = driver.connect(IMAGES[0])
    driver.set_target(TRUTH[0])
    driver.wait(pause)
    return answer(driver, noisy, stamp + int(step * 1e9)).state != TargetBox.TRACKING


def test_gaps_are_measured_by_the_stamps_and_by_thresholds_that_change_at_run_time(driver):
    assert set_parameter(driver, "tracker", "loop.sure", 0.999).successful
    assert not is_broken_by(driver, pause=0, step=2)
    with parameter(driver, "loop.longest_gap", 0.2):
        assert is_broken_by(driver, pause=0, step=2)
        assert not is_broken_by(driver, pause=0.4, step=0.03)  # a slow simulator
        assert is_broken_by(driver, pause=0.4, step=0)
    with parameter(driver, "camera_timeout", 0.2):
        assert is_broken_by(driver, pause=0.4, step=0.03)
    assert set_parameter(driver, "tracker", "loop.sure", 0.97).successful


def test_a_parameter_is_checked_before_it_changes(driver):
    assert set_parameter(driver, "tracker", "loop.lost_after", 2).successful  # a whole number, as people type it
    for name, value in [("loop.sure", 2.0), ("loop.sure", 2), ("loop.sure", "high"), ("loop.sure", np.nan)]:
        refusal = set_parameter(driver, "tracker", name, value)
        assert not refusal.successful
        assert "0.999" in refusal.reason
    assert "read-only" in set_parameter(driver, "tracker", "loop.history", 10).reason


def test_a_deactivated_tracker_says_lost_and_a_cleaned_up_one_forgets_its_target(driver):
    target_id = driver.set_target(TRUTH[0]).target_id
    driver.answers.clear()
    assert transition(driver, "tracker", "deactivate")
    driver.show(IMAGES[0])
    assert driver.wait(5, lambda: status(driver) == "inactive")
    assert [answer.message.state for answer in driver.answers.values()] == [TargetBox.LOST]
    assert transition(driver, "tracker", "activate")
    assert stream_until(driver, IMAGES[:1], lambda m: holds(m, TRUTH[0])).target_id == target_id
    assert transition(driver, "tracker", "deactivate", "cleanup", "configure", "activate")
    assert driver.answers[driver.connect(IMAGES[0])].message.state == TargetBox.IDLE


def test_it_survives_what_cameras_do(nodes, capfd):
    driver = nodes(f"box:=[{TRUTH[0]}]", *PATIENT)
    driver.connect(IMAGES[0])
    for encoding in ("rgb8", "bgra16", "bayer_bggr8", "yuv422", "nv21"):
        assert holds(answer(driver, Image(**vars(encode(IMAGES[1], encoding)))), TRUTH[1])

    def counted(frames):
        return driver.wait(10, lambda: driver.diagnostics.get("tracker", {}).get("unreadable frames") == str(frames))

    for frames, broken in enumerate(({"step": 3}, {"data": b"1"}, {"encoding": "h264"}), 1):
        driver.show(Image(**vars(encode(IMAGES[1], "bgr8")) | broken))
        assert counted(frames)
    assert holds(answer(driver, IMAGES[2]), TRUTH[2])
    assert capfd.readouterr().err.count("Dropped a frame") == 1

    camera = driver.node.create_publisher(Image, "image_raw", 1)
    half = serialize_message(Image(data=bytes(200_000)))[:100_000]

    def warned(_):
        camera.publish(half)
        driver.wait(0.1)
        return "not a whole Image" in capfd.readouterr().err

    assert holds(stream_until(driver, IMAGES[2:3], warned), TRUTH[2])
    driver.node.destroy_publisher(camera)

    for number, stamp in enumerate([10**10, 2 * 10**10, 10**10, 0, 0, 0], 3):  # a bag that loops, and no stamps at all
        assert holds(answer(driver, IMAGES[number], stamp), TRUTH[number])

    large = Box(0, 0, 640, 480)
    assert holds(
        answer(driver, FRAMES[9].sample(FRAMES[9].bounds, (640, 480))), TRUTH[9].mapped(FRAMES[9].bounds, large)
    )

    driver.answers.clear()
    with parameter(driver, "camera_timeout", 0.5):
        assert driver.wait(2, lambda: driver.answers)
    stopped = next(iter(driver.answers.values())).message
    assert (stopped.state, stopped.width) == (TargetBox.LOST, 0)

    driver.open_camera(CompressedImage, qos_profile_sensor_data)  # another driver, best effort, started after us
    assert stream_until(driver, [CompressedImage(**vars(encode(IMAGES[9], "jpeg")))], lambda m: holds(m, TRUTH[9]))
    driver.show(CompressedImage(format="jpeg", data=b"\xff\xd8 corrupt"))
    assert counted(4)
    assert answer(driver, CompressedImage(**vars(encode(patch_at(0, 0, (320, 180)), "png")))).state == TargetBox.IDLE


def test_a_bag_that_loops_on_simulated_time_is_tracked_through(nodes):
    driver = nodes(f"box:={TRUTH[0]}", "use_sim_time:=true", *PATIENT)
    clock = driver.node.create_publisher(Clock, "/clock", 10)
    driver.connect(IMAGES[0])
    for number in range(1, 40):
        stamp = 10**9 + number % 15 * 10**8
        clock.publish(Clock(clock=stamp_at(stamp)))
        assert holds(answer(driver, IMAGES[number], stamp), TRUTH[number])
    assert "history" in driver.set_target(TRUTH[14], 10**9 + 14 * 10**8).message  # from before the last jump
    assert driver.set_target(TRUTH[35], 10**9 + 5 * 10**8).success


def test_a_tracker_waits_to_be_started_and_silence_names_the_topic_and_the_cure(nodes):
    driver = nodes("autostart:=false")
    assert driver.wait(60, lambda: status(driver) == "unconfigured")
    assert transition(driver, "tracker", "configure", "activate")
    assert "no image" in driver.set_target(TRUTH[0]).message
    assert driver.wait(60, lambda: f"No images on {driver.node.get_namespace()}/image_raw" in status(driver))
    driver.connect(IMAGES[0])  # From now on, a camera that is listed and not heard is all that a deaf node knows.
    assert driver.wait(60, lambda: "fastdds shm clean" in status(driver))


def test_the_newest_frame_wins_and_drops_are_reported(driver):
    driver.set_target(TRUTH[0])
    assert driver.wait(5, lambda: "tracker" in driver.diagnostics)
    before = int(driver.diagnostics["tracker"].get("dropped frames", 0))
    start = driver.connect(IMAGES[0])
    for number in range(1, 12):
        answer(driver, IMAGES[0], start + number * 10**7)
    stamps = [driver.show(IMAGES[0], start + number * 10**7) for number in range(12, 300)]
    assert driver.wait(5, lambda: stamps[-1] in driver.answers)
    assert driver.wait(5, lambda: int(driver.diagnostics["tracker"]["dropped frames"]) > before)
    assert len(driver.answers.keys() & stamps) < len(stamps)


def test_two_namespaces_do_not_interfere(nodes, driver):
    one, two = nodes(f"box:={TRUTH[0]}", *PATIENT), driver
    one.connect(IMAGES[0])
    two.connect(IMAGES[40])
    two.set_target(TRUTH[40])
    assert holds(answer(two, IMAGES[41]), TRUTH[41])
    two.call(Trigger, "clear_target")
    assert holds(answer(one, IMAGES[1]), TRUTH[1])


def test_the_tracker_adopts_selections_and_does_without_the_selector(nodes):
    def selecting(_):
        return int(driver.diagnostics.get("selector", {}).get("selections", 0))

    driver = nodes(
        "tracker:=kcf", "pacing:=mts", "selector.trackers:=2", "selector.interval:=5", f"box:={TRUTH[0]}", *PATIENT
    )
    selections = []
    driver.node.create_subscription(Selection, "selector/selection", selections.append, 1)
    driver.connect(IMAGES[0])
    stream_until(driver, IMAGES[:1], lambda _: selections)
    assert Box(*selections[0].box).iou(TRUTH[0]) > 0.8

    selector = driver.supervisor.processes["selector"]
    selector.send_signal(signal.SIGSTOP)
    ours, elsewhere = driver.node.create_publisher(Selection, "selector/selection", 1), Box(20.0, 20.0, 40.0, 48.0)

    def adopted(message):
        ours.publish(Selection(target_id=message.target_id, stamp=message.header.stamp, box=list(elsewhere)))
        return holds(message, elsewhere)

    stream_until(driver, IMAGES[:1], adopted)
    selector.kill()
    driver.wait(1.5)
    driver.diagnostics.clear()
    stream_until(driver, IMAGES[:1], selecting)
    assert driver.supervisor.processes["selector"] is not selector


def test_a_tracker_goes_on_without_its_restart_copy(nodes, capfd):
    driver = nodes(*PATIENT)
    driver.connect(IMAGES[0])
    driver.supervisor.graph.params_file.with_name("target.part").symlink_to("/dev/full")
    assert driver.set_target(TRUTH[0]).success
    assert holds(stream_until(driver, IMAGES[1:2], lambda _: "No space left" in capfd.readouterr().err), TRUTH[1])


def test_a_latched_calibration_is_received(driver):
    node = driver.node
    node.create_publisher(CameraInfo, "camera_info", topics.LATEST).publish(CameraInfo(width=320))
    received = []
    node.every = node.create_timer
    MatchedSubscription(node, "camera_info", received.append, {CameraInfo})
    assert driver.wait(10, lambda: received)
    assert received[0].width == 320


def test_a_short_soak_leaves_memory_flat(models):
    table = soak(make_config(), frames=7000)
    assert max(row["growth"] for name, row in table.items() if name.endswith("MB")) < 0.05
