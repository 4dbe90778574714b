"""What the follower knows, for RViz."""

from __future__ import annotations

import numpy as np
from geometry_msgs.msg import Point, Vector3
from rclpy.duration import Duration
from std_msgs.msg import ColorRGBA, Header
from visualization_msgs.msg import Marker, MarkerArray

from ptav_ros.following.follower import Follower
from ptav_ros.following.geometry import Pose

LIFETIME = 1.0  # seconds, so that a follower that has stopped leaves nothing behind
SHOWN_WITHIN = 8.0  # metres of the robot, for obstacles
_SEEN = ColorRGBA(r=0.1, g=0.8, b=0.2, a=1.0)
_PREDICTED = ColorRGBA(r=1.0, g=0.7, b=0.0, a=1.0)
_HAZE = ColorRGBA(r=1.0, g=0.7, b=0.0, a=0.25)
_PATH = ColorRGBA(r=0.1, g=0.5, b=1.0, a=1.0)
_OBSTACLE = ColorRGBA(r=0.9, g=0.1, b=0.1, a=1.0)
_TEXT = ColorRGBA(r=1.0, g=1.0, b=1.0, a=1.0)


def _point(place: np.ndarray) -> Point:
    return Point(x=float(place[0]), y=float(place[1]), z=float(place[2]) if len(place) > 2 else 0.0)


def _marker(name: str, kind: int, size: tuple[float, float, float], colour: ColorRGBA) -> Marker:
    return Marker(ns=name, type=kind, scale=Vector3(x=size[0], y=size[1], z=size[2]), color=colour)


def _target(follower: Follower, now: float, to_body: Pose) -> list[Marker]:
    target = follower.pursuit.target
    belief = target.at(now)
    if belief is None or now - target.time > follower.config.resume_within:
        return []
    place = to_body.apply(belief.position)
    colour = _SEEN if follower.distance else _PREDICTED
    ball = _marker("target", Marker.SPHERE, (0.3, 0.3, 0.3), colour)
    ball.pose.position = _point(place)
    haze = _marker("uncertainty", Marker.CYLINDER, (2 * belief.spread, 2 * belief.spread, 0.02), _HAZE)
    haze.pose.position = _point(place[:2])
    arrow = _marker("velocity", Marker.ARROW, (0.05, 0.1, 0.0), colour)
    arrow.points = [_point(place), _point(to_body.apply(belief.position + belief.velocity))]
    return [ball, haze, arrow]


def markers_of(follower: Follower, now: float, header: Header) -> MarkerArray:
    """They are in the robot's own frame, which `header` names, so that they need no odometry."""
    body = follower.motion.pose(now)
    to_body = body.inverse()
    path = _marker("path", Marker.LINE_STRIP, (0.05, 0.0, 0.0), _PATH)
    path.points = [_point(to_body.apply(np.append(place, 0.0))[:2]) for place in follower.pursuit.trail.places]
    obstacles = _marker("obstacles", Marker.POINTS, (0.06, 0.06, 0.0), _OBSTACLE)
    obstacles.points = [_point(place) for place in follower.obstacles.around(body, SHOWN_WITHIN).points]
    words = _marker("status", Marker.TEXT_VIEW_FACING, (0.0, 0.0, 0.2), _TEXT)
    words.text = follower.status.summary
    words.pose.position.z = follower.config.height + 0.3
    shown = [*_target(follower, now, to_body), words, *(lines for lines in (path, obstacles) if len(lines.points) > 1)]
    for marker in shown:
        marker.header = header
        marker.lifetime = Duration(seconds=LIFETIME).to_msg()
    return MarkerArray(markers=[Marker(header=header, action=Marker.DELETEALL), *shown])
