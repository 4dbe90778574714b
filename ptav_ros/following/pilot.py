"""What the follower asks of whatever steers. The follower decides whether the robot may move, and a pilot how."""

from __future__ import annotations

from typing import NamedTuple, Protocol

from ptav_ros.config.following import FollowerConfig
from ptav_ros.following.controller import Goal
from ptav_ros.following.estimator import TargetFilter
from ptav_ros.following.geometry import Pose
from ptav_ros.following.messages import Activity, Command, Location, Status
from ptav_ros.following.motion import Travel
from ptav_ros.following.obstacles import ObstacleMap
from ptav_ros.following.trail import Trail


class Situation(NamedTuple):
    """All that is known at one step."""

    config: FollowerConfig
    now: float
    seconds: float  # for which the last command has been in force
    last: Command
    body: Pose  # the robot's, now, in the fixed frame
    has_odometry: bool  # if not, poses are reckoned from the commands
    travel: Travel
    location: Location  # the newest
    taken: float  # when its image was
    sighted: float  # radians to the left of the robot's nose, now, of the location's box
    goal: Goal | None  # while the target is TRACKING
    target: TargetFilter  # in the fixed frame
    ranged: float  # when the target's range was last measured
    usual_speed: float  # the target's, while it is under way
    walked: float  # when it last was
    trail: Trail
    obstacles: ObstacleMap


class Steering(NamedTuple):
    command: Command
    activity: Activity
    status: Status


class Pilot(Protocol):
    def start(self) -> None:
        """The follower has been enabled, or has a new target."""

    def steer(self, situation: Situation) -> tuple[Command, Activity, Status]:
        """At each step while the follower is enabled and its inputs are fresh, whatever the target's state."""
