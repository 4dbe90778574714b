"""Cameras in processes of their own, with Fast DDS's default shared memory, on loopback."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

pytest.importorskip("ptav_ros.msg", reason="needs ROS 2 and the built package")
from ptav_ros.nodes import dds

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
while not publisher.get_subscription_count():
    time.sleep(0.1)
time.sleep(1)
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


def test_over_udp_a_best_effort_camera_at_its_defaults_gets_through(nodes, tmp_path, monkeypatch):
    if int(Path("/proc/sys/net/core/rmem_max").read_text()) < 2**22:
        pytest.skip("net.core.rmem_max is under 4 MiB")
    (buffer,) = re.findall("<receiveBufferSize>.*", dds.shipped_profile("fastdds_udp").read_text())
    ours = profile(
        tmp_path / "ours.xml", (r"(<userTransports>)\s*.*memory.*", r"\1"), ("(<type>UDPv4</type>)", rf"\1{buffer}")
    )
    driver = nodes()
    monkeypatch.setenv(dds.profile_variable(), str(ours))
    driver.supervisor.processes["tracker"].terminate()  # It starts again with that profile.
    driver.supervisor.processes["tracker"].wait()
    film(driver, tmp_path, "BEST_EFFORT", (640, 480))
    assert len(driver.answers) >= SENT - 3
