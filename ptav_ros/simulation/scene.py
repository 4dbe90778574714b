"""The built-in scene: a person passes behind a wall, crosses a look-alike, leaves the frame and returns."""

from __future__ import annotations

import math

import numpy as np

from ptav_ros.simulation import figures
from ptav_ros.simulation.world import Camera, Prop, Shot, render

FPS = 30.0
FRAMES = 480
PERSON_HEIGHT = 1.75
ROUTE = (0, 7.5, 3.8), (9.5, 7.0, -5.8), (12, 6.0, -5.0), (16, 5.5, -0.5)  # the target's time, x and y
TARGET = figures.Outfit(shirt=(40, 60, 215), stripe=(235, 235, 235), trousers=(120, 65, 35))
LOOK_ALIKE = figures.Outfit(shirt=(30, 140, 225), stripe=(235, 235, 235), trousers=(65, 60, 55))


def walker(outfit: figures.Outfit, x: float, y: float, time: float) -> Prop:
    return Prop(figures.person(outfit, int(time * figures.STRIDE_PHASES) % figures.STRIDE_PHASES), x, y, PERSON_HEIGHT)


def shot(number: int, width: int = 640, height: int = 480) -> Shot:
    time = number / FPS
    camera = Camera(yaw=0.03 * math.sin(time) + 0.004 * math.sin(9 * time), width=width, height=height)
    times, xs, ys = np.transpose(ROUTE)
    x, y = float(np.interp(time, times, xs)), float(np.interp(time, times, ys))
    props = [
        walker(TARGET, x, y, time),
        walker(LOOK_ALIKE, 6.4, -5.2 + 0.55 * time, time + 0.3),
        Prop(figures.wall(), 5.0, 1.0, 1.9),
    ]
    return render(camera, props)
