"""The robot's own motion: by its odometry where there is one, and by its commands."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import deque
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ptav_ros.following.geometry import Pose, wrapped
from ptav_ros.following.messages import Command

BASE_LAG = 0.15  # seconds by which a base follows its commands
REMEMBERED = 10.0  # seconds
ODOMETRY_LASTS = 0.5  # seconds
# Odometry that differs from the commands by this much between two samples has been reset.
JUMP = 1.0  # metres
JUMP_TURN = 1.0  # radians


class Series:
    """Numbers over the last REMEMBERED seconds."""

    def __init__(self) -> None:
        self._times: deque[float] = deque()
        self._values: deque[np.ndarray] = deque()

    @property
    def newest(self) -> float:
        return self._times[-1] if self._times else -math.inf

    def spans(self, time: float) -> bool:
        return bool(self._times) and self._times[0] <= time <= self._times[-1]

    def add(self, time: float, values: Sequence[float] | np.ndarray) -> None:
        """It replaces any that are not earlier."""
        while self.newest >= time:
            self._times.pop()
            self._values.pop()
        self._times.append(time)
        self._values.append(np.array(values, float))
        while self._times[0] < time - REMEMBERED:
            self._times.popleft()
            self._values.popleft()

    def at(self, time: float) -> np.ndarray:
        """Interpolated. Outside the series it is the nearest end, and with no series four zeros."""
        index = bisect_left(self._times, time)
        if index == len(self._times):
            return self._values[-1] if self._values else np.zeros(4)
        if index == 0:
            return self._values[0]
        share = (time - self._times[index - 1]) / (self._times[index] - self._times[index - 1])
        return self._values[index - 1] + share * (self._values[index] - self._values[index - 1])


class PoseHistory:
    """A body's recent places and headings. Its roll and pitch are left out."""

    def __init__(self) -> None:
        self._series = Series()

    @property
    def newest(self) -> float:
        return self._series.newest

    def spans(self, time: float) -> bool:
        return self._series.spans(time)

    def add(self, time: float, pose: Pose) -> None:
        x, y, z = pose.position
        last_yaw = self._series.at(time)[2]
        self._series.add(time, (x, y, last_yaw + wrapped(pose.yaw - last_yaw), z))

    def at(self, time: float) -> Pose:
        return Pose.planar(*self._series.at(time))


class Travel(NamedTuple):
    """Sums of the commanded motion, from any origin. A blocked robot has moved less, which errs on the safe side."""

    forward: float = 0.0
    yaw: float = 0.0
    climb: float = 0.0
    left: float = 0.0

    def since(self, earlier: Travel) -> Travel:
        return Travel(*(new - old for new, old in zip(self, earlier, strict=True)))


class Motion:
    def __init__(self) -> None:
        #: Where the commands so far will leave the robot, once its base has caught up with them.
        self.travel = Travel()
        self._odometry = PoseHistory()
        self._travels = Series()
        self._reckoned = PoseHistory()
        self._anchor = Pose.planar()  # the reckoned poses' frame in the fixed frame, as of the newest odometry

    def add_command(self, now: float, command: Command, seconds: float) -> None:
        """`command` has been in force for the last `seconds`."""
        step = Travel(*(speed * seconds for speed in command))
        self.travel = Travel(*(total + part for total, part in zip(self.travel, step, strict=True)))
        self._travels.add(now + BASE_LAG, self.travel)
        moved = Pose.planar(step.forward, step.left, step.yaw, step.climb)
        self._reckoned.add(now + BASE_LAG, self._reckoned.at(math.inf) @ moved)

    def add_odometry(self, time: float, pose: Pose, top_speed: float) -> bool:
        """Whether it continues the poses so far. If not, places in the fixed frame have lost their meaning."""
        surprise = self.pose(time).inverse() @ pose
        # Someone else may be driving, so the commands need not explain the motion.
        seconds = time - self._odometry.newest
        continues = (
            math.isfinite(seconds)
            and np.linalg.norm(surprise.position) < JUMP + top_speed * min(seconds, ODOMETRY_LASTS)
            and abs(surprise.yaw) < JUMP_TURN
        )
        if not continues:
            self._odometry = PoseHistory()
        self._odometry.add(time, pose)
        self._anchor = self._odometry.at(time) @ self._reckoned.at(time).inverse()
        return bool(continues)

    def has_odometry(self, now: float) -> bool:
        return now - self._odometry.newest <= ODOMETRY_LASTS

    def travelled_since(self, time: float) -> Travel:
        """All that the robot will have moved, once its base has caught up with the commands."""
        return self.travel.since(Travel(*self._travels.at(time).tolist()))

    def pose(self, time: float) -> Pose:
        """The robot's, in the fixed frame. The commands carry it on from the newest odometry."""
        if time <= self._odometry.newest:
            return self._odometry.at(time)
        return self._anchor @ self._reckoned.at(time)
