"""The simulated robot, driven by the real nodes."""

from __future__ import annotations

import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from geometry_msgs.msg import PoseStamped, TwistStamped
from sensor_msgs.msg import CameraInfo, Image
from std_msgs.msg import Header
from std_srvs.srv import SetBool

from ptav_ros.following.messages import Command
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import estimate_of, image_message, nanoseconds, stamp_at
from ptav_ros.simulation.driver import FRAME_ID, Driver
from ptav_ros.simulation.walk import TIMES, Simulation
from ptav_ros.simulation.world import Camera, Shot

FPS = 20.0
SETTLING = 4.0  # seconds, from when the walk starts and from when the target is found again
STOPPING = 1.5  # seconds in which to notice a loss, and to brake within the limit


class Moment(NamedTuple):
    time: float
    estimate: Estimate
    visible: float
    command: Command
    distance: float
    stamp: int


def camera_info(camera: Camera) -> CameraInfo:
    return CameraInfo(
        width=camera.width, height=camera.height, k=camera.matrix, distortion_model="plumb_bob", d=[0.0] * 5
    )


class ClosedLoop:
    def __init__(self, driver: Driver, height: float) -> None:
        self.simulation = Simulation(height)
        self.moments: list[Moment] = []
        self.ranges: dict[int, float] = {}
        self._driver = driver
        self._command = Command()
        self._infos = driver.node.create_publisher(CameraInfo, "camera_info", 1)
        self._depths = driver.node.create_publisher(Image, "depth", 2)
        driver.node.create_subscription(TwistStamped, "cmd_vel", self._on_command, 1)
        driver.node.create_subscription(PoseStamped, topics.TARGET_POSE, self._on_pose, 10)

    def _on_command(self, message: TwistStamped) -> None:
        self._command = Command(message.twist.linear.x, message.twist.angular.z, message.twist.linear.z)

    def _on_pose(self, pose: PoseStamped) -> None:
        point = pose.pose.position
        self.ranges[nanoseconds(pose.header.stamp)] = float(np.linalg.norm([point.x, point.y, point.z]))

    def _show(self, shot: Shot) -> int:
        stamp = self._driver.show(shot.image)
        self._infos.publish(camera_info(self.simulation.robot.camera))
        if self._depths.get_subscription_count():
            self._depths.publish(
                image_message(shot.depth[::2, ::2], Header(stamp=stamp_at(stamp), frame_id=FRAME_ID), "32FC1")
            )
        return stamp

    def run(self, watch: Callable[[Shot, Estimate], None] = lambda *_: None) -> None:
        driver = self._driver
        simulation = self.simulation
        estimate = Estimate(State.IDLE)
        shot = simulation.step(Command(), 0.0)
        assert shot.box
        driver.set_target(shot.box, driver.connect(shot.image))
        driver.call(SetBool, "follower/enable", data=True)
        stepped = time.monotonic()
        while simulation.time < TIMES[-1]:
            driver.wait(stepped + 1 / FPS - time.monotonic())
            seconds = time.monotonic() - stepped
            stepped += seconds
            shot = simulation.step(self._command, min(seconds, 2 / FPS))
            stamp = self._show(shot)
            if driver.wait(0.5 / FPS, lambda stamp=stamp: stamp in driver.answers):  # type: ignore[misc]
                estimate = estimate_of(driver.answers[stamp].message)
            self.moments.append(
                Moment(simulation.time, estimate, shot.visible, self._command, simulation.distance, stamp)
            )
            watch(shot, estimate)

    def checks(self, set_point: float, range_tolerance: float) -> dict[str, bool]:
        """What a follower must do, and whether it did."""

        def within(moment: Moment, seconds: float) -> list[Moment]:
            return [other for other in self.moments if 0 <= moment.time - other.time <= seconds]

        gone = [m.time for m in self.moments if m.visible <= 0.5] or [np.inf]
        found = next((m.time for m in self.moments if m.time > gone[-1] and m.estimate.state == State.TRACKING), np.inf)
        settled = [m for m in self.moments if TIMES[1] + SETTLING < m.time < gone[0] or m.time > found + SETTLING]
        hidden = [m for m in self.moments if all(o.visible < 0.02 for o in within(m, STOPPING))]
        worst = max((abs(m.distance / set_point - 1) for m in settled), default=np.inf)
        errors = [abs(self.ranges[m.stamp] / m.distance - 1) for m in settled if m.stamp in self.ranges]
        error = np.percentile(errors or [np.inf], 95)
        moved = sum(bool(m.command.forward) for m in hidden)
        return {
            f"the distance stayed within {worst:.0%} of {set_point:g} m once settled": worst <= 0.2,
            f"it drove in {moved} of the {len(hidden)} frames in which the target was hidden": bool(hidden)
            and not moved,
            "it followed again afterwards": self.moments[-1] in settled and self.moments[-1].command.forward > 0.3,
            f"95% of the ranges were within {error:.1%}": bool(error <= range_tolerance),
        }
