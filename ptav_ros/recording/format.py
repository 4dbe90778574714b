"""A record's file: an MCAP bag of ROS 2 messages, with its targets attached. docs/record.md describes it."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cache
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from mcap.writer import CompressionType, Writer

from ptav_ros.box import Box
from ptav_ros.loop.messages import State
from ptav_ros.media.drawing import COLOURS
from ptav_ros.recording.reel import Item, Kind
from ptav_ros.ros.dds import share_folder

VERSION = 1
METADATA = "ptav_record"
FRAMING = 100_000  # bytes: more than a file's schemas and summary take


class Channel(NamedTuple):
    topic: str
    type: str


IMAGES = Channel("/image/compressed", "sensor_msgs/msg/CompressedImage")
BOXES = Channel("/target_bbox", "ptav_ros/msg/TargetBox")
VERDICTS = Channel("/verdicts", "ptav_ros/msg/VerifyFeedback")
MARKERS = Channel("/image/marker", "visualization_msgs/msg/ImageMarker")
_CHANNELS = {Kind.IMAGE: IMAGES, Kind.BOX: BOXES, Kind.VERDICT: VERDICTS}


def attachment_name(target_id: int) -> str:
    return f"target-{target_id}.npz"


@cache
def message_types() -> Any:
    """The standard types and ours."""
    from rosbags.typesys import Stores, get_types_from_msg, get_typestore

    store = get_typestore(Stores.ROS2_JAZZY)
    for file in (share_folder() / "msg").glob("*.msg"):
        store.register(get_types_from_msg(file.read_text(encoding="utf-8"), f"ptav_ros/msg/{file.stem}"))
    return store


def box_in(message: Any) -> Box:
    return Box.around(message.center_x, message.center_y, message.width, message.height)


def _marker(data: bytes) -> bytes:
    """A TargetBox as an outline that viewers draw over the image, in its state's colour."""
    store = message_types()
    message = store.deserialize_cdr(data, BOXES.type)
    marker, point = store.types[MARKERS.type], store.types["geometry_msgs/msg/Point"]
    box = box_in(message)
    corners = [(box.x, box.y), (box.right, box.y), (box.right, box.bottom), (box.x, box.bottom), (box.x, box.y)]
    colour = store.types["std_msgs/msg/ColorRGBA"](*np.divide(COLOURS[State(message.state)][::-1], 255), 1.0)
    outline = marker(
        header=message.header,
        ns="target",
        id=0,
        type=marker.LINE_STRIP,
        action=marker.ADD if box.w else marker.REMOVE,
        position=point(0.0, 0.0, 0.0),
        scale=2.0,
        outline_color=colour,
        filled=0,
        fill_color=colour,
        lifetime=store.types["builtin_interfaces/msg/Duration"](0, 0),
        points=[point(x, y, 0.0) for x, y in corners] if box.w else [],
        outline_colors=[],
    )
    return bytes(store.serialize_cdr(outline, MARKERS.type))


def _register(writer: Writer, channel: Channel) -> int:
    definition, _ = message_types().generate_msgdef(channel.type, ros_version=2)
    schema = writer.register_schema(channel.type, "ros2msg", definition.encode())
    return int(writer.register_channel(channel.topic, "cdr", schema, {"offered_qos_profiles": ""}))


def most_bytes(items: Iterable[Item]) -> int:
    return FRAMING + sum(item.size for item in items)


def write_record(file: BinaryIO, items: Iterable[Item], reason: str, moment: float) -> None:
    """`moment` is that of the request or the loss. It and the items' times are in seconds since 1970."""
    writer = Writer(file, compression=CompressionType.NONE)  # JPEG would shrink no further.
    writer.start(profile="ros2", library="ptav_ros")
    writer.add_metadata(METADATA, {"version": str(VERSION), "reason": reason, "moment": f"{moment:.3f}"})
    ids = {channel: _register(writer, channel) for channel in (IMAGES, MARKERS, BOXES, VERDICTS)}
    for item in items:
        time = round(item.time * 1e9)
        if item.kind == Kind.TARGET:
            writer.add_attachment(time, time, attachment_name(item.target_id), "application/zip", item.data)
        else:
            writer.add_message(ids[_CHANNELS[item.kind]], time, item.data, time)
        if item.kind == Kind.BOX:
            writer.add_message(ids[MARKERS], time, _marker(item.data), time)
    writer.finish()
