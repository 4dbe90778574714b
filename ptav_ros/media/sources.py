"""Open whatever a user names as a source."""

from __future__ import annotations

from pathlib import Path

from ptav_ros.errors import InputError
from ptav_ros.media.bags import Bag, is_bag
from ptav_ros.media.folders import IMAGE_SUFFIXES, Images, files_in, images_in
from ptav_ros.media.live import Camera, Stream
from ptav_ros.media.source import Annotatable, Source
from ptav_ros.media.videos import VIDEO_SUFFIXES, Video

IMAGE_FOLDERS = ("img", "color", "img1")  # where datasets keep a sequence's frames


def open_source(name: str | Path, fps: float = 0.0, topic: str = "", patience: float = 30.0) -> Source:
    """A video, a folder of images, a sequence's folder, a bag, a camera by number or device, or a stream's URL.

    `fps` overrides its times, and `topic` chooses among a bag's cameras. A camera or a stream is reopened when it
    fails, until it has given no frame for `patience` seconds.
    """
    path = Path(name).expanduser()
    source: Source
    if "://" in str(name):
        source = Stream(str(name), patience)
    elif is_bag(path):
        source = Bag(path, topic)
    elif path.is_dir() or path.is_file():
        source = open_footage(path)
    elif str(name).isdecimal() or path.is_char_device():
        source = Camera(int(str(name)) if str(name).isdecimal() else str(path), patience)
    else:
        raise InputError(f"the source {name} does not exist")
    if fps:
        source.set_rate(fps)
    return source


def open_footage(path: Path) -> Annotatable:
    """A video, or a folder with images or with one video."""
    if not path.is_dir():
        return Video(path)
    folder = next((path / name for name in IMAGE_FOLDERS if (path / name).is_dir()), path)
    images, videos = files_in(folder, IMAGE_SUFFIXES), files_in(folder, VIDEO_SUFFIXES)
    if len(videos) == 1 and len(images) <= 1:
        return Video(videos[0])
    if not images or (videos and len(images) == 1):
        raise InputError(f"{folder} holds no frames and {len(videos)} videos: name a folder of images, or one video")
    return Images(images_in(folder))
