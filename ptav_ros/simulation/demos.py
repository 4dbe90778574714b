"""The demos: the real nodes on the built-in scene. Each returns its checks, and whether they passed."""

from __future__ import annotations

import statistics
from pathlib import Path

import cv2
import numpy as np

from ptav_ros.box import GOOD_ABOVE, MISSED_BELOW
from ptav_ros.loop.messages import State
from ptav_ros.media.drawing import VideoWriter, annotate
from ptav_ros.ros.conversions import estimate_of
from ptav_ros.simulation import scene
from ptav_ros.simulation.closed_loop import FPS, ClosedLoop
from ptav_ros.simulation.driver import private_nodes


def watch(arguments: dict[str, str], path: Path) -> dict[str, bool]:
    with private_nodes(arguments) as driver:
        driver.await_verifier()
        images = (scene.shot(number).image for number in range(scene.FRAMES))
        answers = driver.play(images, scene.FPS, scene.shot(0).box)
    kept, wrong = [], []
    with VideoWriter(path, scene.FPS) as video:
        for number, answer in enumerate(answers):
            if answer and number:
                shot = scene.shot(number)
                estimate = estimate_of(answer.message)
                video.write(annotate(shot.image, estimate))
                overlap = estimate.box.iou(shot.box) if estimate.box and shot.box else 0.0
                if shot.visible > 0.75:
                    kept.append(estimate.state == State.TRACKING and overlap > GOOD_ABOVE)
                if shot.box or not shot.visible:
                    wrong.append(estimate.state == State.TRACKING and overlap < MISSED_BELOW)
    latency = statistics.median(answer.latency for answer in answers if answer)
    return {
        f"TRACKING the target in {statistics.mean(kept):.0%} of the frames that show it": statistics.mean(kept) >= 0.75,
        f"TRACKING something else in {statistics.mean(wrong):.1%} of all frames": statistics.mean(wrong) <= 0.03,
        f"on the target at the end, with a median of {1000 * latency:.1f} ms from image to box": kept[-1],
    }


def follow(arguments: dict[str, str], path: Path) -> dict[str, bool]:
    arguments = {"follow": "true", "localizer.range": "height", "follower.distance": "4", **arguments}
    pictures = []
    with private_nodes(arguments) as driver:
        assert driver.supervisor
        config = driver.supervisor.graph.config
        driver.await_verifier()
        loop = ClosedLoop(driver, height=1.5 if config.follower.profile == "drone" else 0.8)
        # Kept small and encoded later, so that making the video does not slow the loop.
        loop.run(
            lambda shot, estimate: pictures.append(
                _jpeg(np.hstack([annotate(shot.image, estimate), loop.simulation.map()]))
            )
        )
    with VideoWriter(path, FPS) as video:
        for picture in pictures:
            video.write(cv2.imdecode(picture, cv2.IMREAD_COLOR))
    return loop.checks(config.follower.distance, 0.03 if config.localizer.range == "depth" else 0.15)


def _jpeg(image: np.ndarray) -> np.ndarray:
    return cv2.imencode(".jpg", image)[1]
