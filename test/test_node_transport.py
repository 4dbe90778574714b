"""Cameras with Fast DDS's default shared memory, on loopback, and a lossy link between network namespaces."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import cv2
import pytest
from footage import person_at

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.ros import dds

SENT = 60
CAMERA = f"""
import array, sys, time
import rclpy
from rclpy.qos import QoSProfile, ReliabilityPolicy
from sensor_msgs.msg import Image

topic, reliability, width, height = sys.argv[1], ReliabilityPolicy[sys.argv[2]], *map(int, sys.argv[3:])
rclpy.init()
node = rclpy.create_node("camera")
publisher = node.create_publisher(Image, topic, QoSProfile(depth=10, reliability=reliability))
image = Image(width=width, height=height, step=3 * width, encoding="bgr8")
image.data = array.array("B", bytes(3 * width * height))
while not publisher.get_subscription_count():  # The tracker subscribes only once it knows this publisher.
    time.sleep(0.02)
for number in range({SENT}):
    image.header.stamp = node.get_clock().now().to_msg()
    publisher.publish(image)
    time.sleep(0.05 if number < 20 or number % 3 else 0.2)  # an uneven rate, which is no loss
time.sleep(1.5)
"""


def profile(path, *replacements):
    text = dds.shipped_profile("fastdds_loopback").read_text()
    for pattern, replacement in replacements:
        text = re.sub(pattern, replacement, text)
    path.write_text(text)
    return path


def film(driver, tmp_path, reliability, size):
    # Boxes that are sent before the driver has found the tracker would count as lost frames.
    assert driver.wait(60, lambda: "tracker" in driver.diagnostics)
    default = profile(tmp_path / "camera.xml", ("<segment_size>.*", ""))
    command = [sys.executable, "-c", CAMERA, f"{driver.node.get_namespace()}/image_raw", reliability, *map(str, size)]
    with subprocess.Popen(command, env={**os.environ, dds.profile_variable(): str(default)}) as camera:
        try:
            assert driver.wait(60, lambda: camera.poll() == 0)
        finally:
            camera.kill()


def test_a_reliable_camera_at_its_defaults_loses_nothing_and_raises_no_warning(nodes, tmp_path, capfd):
    driver = nodes()
    film(driver, tmp_path, "RELIABLE", (640, 480))
    assert len(driver.answers) >= SENT - 3
    assert int(driver.diagnostics["tracker"]["dropped frames"]) <= SENT - len(driver.answers)
    assert "dropped" not in capfd.readouterr().err


def test_a_best_effort_camera_at_its_defaults_is_told_the_cause_and_the_cure(nodes, tmp_path, capfd):
    driver = nodes()
    film(driver, tmp_path, "BEST_EFFORT", (1920, 1080))
    assert len(driver.answers) < SENT
    assert re.search(f"shared memory.*{dds.profile_variable()}=.*fastdds.xml", capfd.readouterr().err)


def test_over_udp_a_best_effort_camera_at_its_defaults_gets_through(nodes, tmp_path):
    if int(Path("/proc/sys/net/core/rmem_max").read_text()) < 2**22:
        pytest.skip("net.core.rmem_max is under 4 MiB")
    (buffer,) = re.findall("<receiveBufferSize>.*", dds.shipped_profile("fastdds_udp").read_text())
    ours = profile(
        tmp_path / "ours.xml", (r"(<userTransports>)\s*.*memory.*", r"\1"), ("<receiveBufferSize>.*", buffer)
    )
    driver = nodes()
    driver.supervisor.graph.environments["tracker"][dds.profile_variable()] = str(ours)
    driver.supervisor.processes["tracker"].terminate()
    driver.supervisor.processes["tracker"].wait()
    driver.supervisor.start("tracker")  # with that profile
    film(driver, tmp_path, "BEST_EFFORT", (640, 480))
    assert len(driver.answers) >= SENT - 3


LINK = """
import sys
from ptav_ros.cli.main import main
from ptav_ros.evaluation import link_benchmark

link_benchmark.OUTAGE = 1.0
sys.exit(main(["bench", "link", sys.argv[1]]))
"""


def test_a_target_that_jumps_during_an_outage_is_found_across_a_lossy_link(models, tmp_path):
    if (
        not (shutil.which("ip") and Path("/dev/net/tun").exists())
        or subprocess.run(["unshare", "-n", "true"]).returncode
    ):
        pytest.skip("network namespaces need root, iproute2 and /dev/net/tun")
    shots = [person_at(1.5)] * 110 + [person_at(-1.5)] * 190  # The outage lasts from frame 100 to 130.
    (tmp_path / "img").mkdir()
    for number, shot in enumerate(shots):
        cv2.imwrite(str(tmp_path / f"img/{number:04}.jpg"), shot.image)
    (tmp_path / "groundtruth_rect.txt").write_text("".join(f"{shot.box.shifted(1, 1)}\n" for shot in shots))
    result = subprocess.run([sys.executable, "-c", LINK, tmp_path], capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    names, _, values = (map(str.strip, line.split("|")) for line in result.stdout.splitlines() if "|" in line)
    figures = dict(zip(names, values, strict=True))
    assert float(figures["miss"]) < 0.6  # Never finding it gives 0.63.
    assert float(figures["Mbit/s"]) < 2
    assert "XMLPARSER" not in result.stdout + result.stderr
