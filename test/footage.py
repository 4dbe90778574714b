"""Small made-up footage with known answers."""

import itertools
import math
import time
from functools import lru_cache

import cv2
import numpy as np

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.simulation import figures, scene
from ptav_ros.simulation.world import Camera, render


def texture(seed, size, grain=6):
    rng = np.random.default_rng(seed)
    return np.clip(
        128 + 110 * np.dstack([figures.clouds(rng, size, (grain, 2 * grain)) for _ in range(3)]), 0, 255
    ).astype(np.uint8)


@lru_cache
def _background(size):
    return texture(1, size, 10) // 2 + 40


def patch_at(x, y, size=(320, 240)):
    """A textured 40 x 48 patch with its corner at (x, y), or only the background if x is None."""
    image = _background(size).copy()
    if x is not None:
        shift = np.float32([[1, 0, x], [0, 1, y]])
        cv2.warpAffine(texture(2, (40, 48), 4), shift, size, image, borderMode=cv2.BORDER_TRANSPARENT)
    return image


def drifting(count):
    """Frames, and the patch's box in each."""
    boxes = [Box(140 + round(70 * math.sin(i / 25)), 100 + round(30 * math.sin(i / 17)), 40, 48) for i in range(count)]
    return [Frame(patch_at(box.x, box.y)) for box in boxes], boxes


def person_at(y, others=(), outfit=scene.TARGET):
    """A 320 x 240 shot of a person 5 m away and `y` to the left, with `others` as (outfit, x, y)."""
    people = [scene.walker(*who, time=0.0) for who in ((outfit, 5.0, y), *others)]
    return render(Camera(width=320, height=240), people)


def write_sequence(folder, count=12, names="{:04}.jpg", first=1):
    """An OTB-style folder. Returns the ground truth's lines, counted from 1."""
    (folder / "img").mkdir(parents=True)
    frames, boxes = drifting(count)
    for number, frame in enumerate(frames, first):
        cv2.imencode(".jpg", frame.pixels)[1].tofile(folder / "img" / names.format(number))
    lines = [str(box.shifted(1, 1)) for box in boxes]
    (folder / "groundtruth_rect.txt").write_text("\n".join(lines) + "\n")
    return lines


def stream_until(driver, images, condition, seconds=60):
    """Show images round and round at 20 Hz, and return the first box that meets a condition."""
    deadline, last = time.monotonic() + seconds, None
    for image in itertools.cycle(images):
        assert time.monotonic() < deadline, f"the condition was never met; the last box was {last}"
        stamp = driver.show(image)
        driver.wait(0.05)
        if stamp in driver.answers and condition(last := driver.answers[stamp].message):
            return last
