"""Which target a record shows on which frames."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from mcap.reader import McapReader, make_reader

from ptav_ros.box import MIN_SIDE, Box
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Request, State
from ptav_ros.loop.saved import target_from
from ptav_ros.recording.format import BOXES, IMAGES, METADATA, VERSION, attachment_name, box_in, message_types
from ptav_ros.recording.losses import LONG_DOUBT


class Cue(NamedTuple):
    """A target, from one frame until the next cue. With neither a box nor an introduction there is none."""

    frame: int
    box: Box | None = None  # where it is on that frame; without this, it is searched for
    introduction: Request | None = None  # what the verifier knew of it


class _Answer(NamedTuple):
    """What the robot's tracker made of one of the record's images."""

    frame: int
    time: float  # seconds, on the recorder's clock
    target_id: int
    state: State
    box: Box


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
            return list(_cues(list(_answers(reader)), targets, can_search))
        except Exception as error:  # Damage shows as many types, from the reader and from the messages' parsers.
            raise InputError(f"cannot take the target from {path}: {error}. To replay it, give --box") from None


def _answers(reader: McapReader) -> Iterator[_Answer]:
    """For each image that the tracker did not leave out. Where stamps repeat, the box nearest in time is meant."""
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
    for frame, (stamp, time) in enumerate(images):
        if boxes[stamp]:
            _, message = min(boxes[stamp], key=lambda box: abs(box[0] - time))
            yield _Answer(frame, time / 1e9, message.target_id, State(message.state), box_in(message))


def _cues(answers: list[_Answer], targets: dict[str, bytes], can_search: bool) -> Iterator[Cue]:
    if not answers or answers[0].frame:
        yield Cue(0)
    for target_id, group in itertools.groupby(answers, lambda answer: answer.target_id):
        shown = list(group)
        name = attachment_name(target_id)
        introduction = target_from(targets[name], name) if name in targets else None
        sought = introduction if can_search else None
        # A search gets its chance after a loss, since that may be what the record is about.
        start = next(filter(_can_start, _before_any_loss(shown) if sought else shown), None)
        if start is not shown[0]:
            yield Cue(shown[0].frame, None, sought)
        if start:
            yield Cue(start.frame, start.box, introduction and _moved(introduction, start.box))


def _before_any_loss(answers: list[_Answer]) -> Iterator[_Answer]:
    """Up to the first that is LOST, and for no longer than a doubt may last without being a loss."""
    latest = answers[0].time + LONG_DOUBT
    return itertools.takewhile(lambda answer: answer.state != State.LOST and answer.time <= latest, answers)


def _can_start(answer: _Answer) -> bool:
    """An UNCERTAIN box may be on anyone, so nothing starts from it."""
    return answer.state == State.TRACKING and min(answer.box.w, answer.box.h) > MIN_SIDE


def _moved(introduction: Request, box: Box) -> Request:
    """As if it had been given at this place and size, which is where a verifier then expects the target."""
    old = introduction.box
    growth = box.size / old.size
    new = box.resized(growth * old.w, growth * old.h)
    windows = {role: w._replace(region=w.region.mapped(old, new)) for role, w in introduction.windows.items()}
    return introduction._replace(box=new, windows=windows)
