"""Which target a record shows on which frames."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from mcap.reader import McapReader, make_reader

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Request, State
from ptav_ros.loop.saved import target_from
from ptav_ros.recording.format import BOXES, IMAGES, METADATA, VERSION, attachment_name, box_in, message_types


class Cue(NamedTuple):
    """A target, from one frame until the next cue. With neither a box nor an introduction there is none."""

    frame: int
    box: Box | None = None  # where it is on that frame; without this, it is searched for
    introduction: Request | None = None  # what the verifier knew of it


def cues_in(path: Path, can_search: bool) -> list[Cue] | None:
    """The first is on frame 0. None for an MCAP file that is not a record."""
    with path.open("rb") as file:
        try:
            reader = make_reader(file, validate_crcs=True)
            facts = next((entry.metadata for entry in reader.iter_metadata() if entry.name == METADATA), None)
            if facts is None:
                return None
            if int(facts["version"]) > VERSION:
                raise InputError(f"its format is version {facts['version']}, which needs a newer ptav_ros")
            targets = {attachment.name: attachment.data for attachment in reader.iter_attachments()}
            return list(_cues(_box_of_each_image(reader), targets, can_search))
        except Exception as error:  # Damage shows as many types, from the reader and from the messages' parsers.
            raise InputError(f"cannot take the target from {path}: {error}. To replay it, give --box") from None


def _box_of_each_image(reader: McapReader) -> list[Any]:
    """None where the tracker left an image out. Where stamps repeat, the box that came nearest in time is meant."""
    images = []
    boxes = defaultdict(list)
    for _, channel, record in reader.iter_messages([IMAGES.topic, BOXES.topic]):
        is_image = channel.topic == IMAGES.topic
        message = message_types().deserialize_cdr(record.data, IMAGES.type if is_image else BOXES.type)
        stamp = message.header.stamp.sec, message.header.stamp.nanosec
        if is_image:
            images.append((stamp, record.log_time))
        else:
            boxes[stamp].append((record.log_time, message))
    return [min(boxes[stamp], key=lambda box: abs(box[0] - time), default=(0, None))[1] for stamp, time in images]


def _cues(boxes: list[Any], targets: dict[str, bytes], can_search: bool) -> Iterator[Cue]:
    answered = [(frame, box) for frame, box in enumerate(boxes) if box]
    if not answered or answered[0][0]:
        yield Cue(0)
    for target_id, group in itertools.groupby(answered, lambda pair: pair[1].target_id):
        shown = list(group)
        first = shown[0][0]
        name = attachment_name(target_id)
        introduction = target_from(targets[name], name) if name in targets else None
        tracked = next(((frame, box_in(box)) for frame, box in shown if _can_start(box)), None)
        if not tracked or tracked[0] > first:  # An UNCERTAIN box may be on anyone, so nothing starts from it.
            yield Cue(first, None, introduction if can_search else None)
        if tracked and (tracked[0] == first or not (introduction and can_search)):
            yield Cue(*tracked, introduction and _moved(introduction, tracked[1]))


def _can_start(box: Any) -> bool:
    return bool(box.state == State.TRACKING and min(box.width, box.height) > MIN_SIDE)


def _moved(introduction: Request, box: Box) -> Request:
    """As if it had been given at this place and size, which is where a verifier then expects the target."""
    old = introduction.box
    growth = box.size / old.size
    new = box.resized(growth * old.w, growth * old.h)
    windows = {role: w._replace(region=w.region.mapped(old, new)) for role, w in introduction.windows.items()}
    return introduction._replace(box=new, windows=windows)
