import cv2
import numpy as np
import pytest
from footage import drifting, texture
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media.encoders import encode
from ptav_ros.media.encodings import Decoder
from ptav_ros.pipeline import Pipeline
from ptav_ros.settings import make_config

COLOUR = [
    *(f"{layout}{bits}" for layout in ("bgr", "rgb", "bgra", "rgba") for bits in (8, 16)),
    *(f"bayer_{pattern}{bits}" for pattern in ("rggb", "bggr", "gbrg", "grbg") for bits in (8, 16)),
    *("yuv422", "uyvy", "yuv422_yuy2", "yuyv", "nv12", "nv21", "nv24", "8UC3", "8UC4", "16UC3", "jpeg", "png"),
]
GREY = ["mono8", "mono16", "8UC1", "16UC1"]
PICTURE = texture(5, (160, 120), 20)


def difference(a, b):
    return np.abs(a.astype(float) - b).mean()


def track(frames, box):
    return [row.estimate.box for row in Pipeline(make_config({"verifier": "none"})).run(frames, box)]


@pytest.mark.parametrize("encoding", COLOUR + GREY)
def test_every_encoding_gives_the_same_picture_and_so_the_same_track(encoding):
    expected = PICTURE if encoding in COLOUR else cv2.cvtColor(PICTURE, cv2.COLOR_BGR2GRAY)[..., None]
    assert difference(Decoder().decode(encode(PICTURE, encoding)).bgr(), expected) < 3
    (frames, truth), decoder = drifting(15), Decoder()
    pictures = [frame.pixels for frame in frames]
    plain = [
        cv2.cvtColor(cv2.cvtColor(p, cv2.COLOR_BGR2GRAY), cv2.COLOR_GRAY2BGR) if encoding in GREY else p
        for p in pictures
    ]
    last = track((decoder.decode(encode(picture, encoding)) for picture in pictures), truth[0])[-1]
    assert last.iou(track(map(Frame, plain), truth[0])[-1]) > 0.9
    assert last.iou(truth[-1]) > 0.7


@given(
    st.sampled_from(["rgb16", "bayer_grbg8", "yuyv", "nv12", "nv24"]),
    st.builds(Box, st.floats(-200, 200), st.floats(-200, 200), st.floats(4, 200), st.floats(4, 200)),
    st.booleans(),
)
def test_converting_only_a_window_gives_that_window(encoding, region, padded):
    window = Decoder().decode(encode(PICTURE, encoding)).sample(region, (32, 24), padded)
    # Where blocks are skipped, the edge that is repeated may be a few pixels short of the image's.
    limit = 8 if padded or region.share_in(Frame(PICTURE).bounds) > 0.9 else 20
    assert difference(window, Frame(PICTURE).sample(region, (32, 24), padded)) < limit


@pytest.mark.parametrize(
    ("encoding", "width", "padding"), [("bgr8", 5, 1), ("mono16", 5, 3), ("yuyv", 6, 4), ("nv12", 6, 2)]
)
def test_padded_rows_are_the_same_as_unpadded(encoding, width, padding):
    message = encode(PICTURE[:4, :width], encoding)
    plain = Decoder().decode(message).bgr()
    rows = np.frombuffer(message.data, np.uint8).reshape(-1, message.step)
    message.data, message.step = (
        np.pad(rows, ((0, 0), (0, padding)), constant_values=255).tobytes(),
        message.step + padding,
    )
    assert (Decoder().decode(message).bgr() == plain).all()


def test_big_endian_is_the_same_as_little():
    message = encode(PICTURE, "mono16")
    message.data = (np.frombuffer(message.data, "<u2") & 0xFF00).astype("<u2").tobytes()
    little = Decoder().decode(message).bgr()
    message.data, message.is_bigendian = np.frombuffer(message.data, "<u2").astype(">u2").tobytes(), 1
    assert (Decoder().decode(message).bgr() == little).all()


@pytest.mark.parametrize(
    ("encoding", "change", "cause"),
    [
        ("bgr8", {"step": 100}, "step"),
        ("bgr8", {"data": b"123"}, "truncated"),
        ("nv12", {"data": bytes(160 * 120)}, "truncated"),
        ("bgr8", {"encoding": "h264"}, "h264"),
        ("bgr8", {"width": 0}, "each side"),
        ("bgr8", {"width": 100_000, "height": 100_000}, "8192"),
        ("jpeg", {"data": b"\xff\xd8 not a picture"}, "corrupt"),
        ("jpeg", {"data": encode(PICTURE, "jpeg").data[:1500]}, "corrupt"),
        ("jpeg", {"data": b""}, "corrupt"),
    ],
)
def test_a_broken_image_is_refused_with_its_cause(encoding, change, cause):
    message = encode(PICTURE, encoding)
    vars(message).update(change)
    with pytest.raises(InputError, match=cause):
        Decoder().decode(message)


def test_a_thermal_image_is_stretched_steadily_despite_a_hot_pixel():
    (frames, truth), decoder, decoded = drifting(30), Decoder(), []
    for number, frame in enumerate(frames):
        message = encode(frame.pixels, "mono16")
        values = 7000 + (np.frombuffer(message.data, "<u2") / 65535 * 400).astype("<u2")
        values[0] = 60000 * (number % 2)
        message.data = values.tobytes()
        decoded.append(decoder.decode(message))
    corners = [frame.bgr()[10:50, 10:50] for frame in decoded]
    assert decoded[0].bgr().std() > 20
    assert max(map(difference, corners, corners[1:])) < 2
    assert track(decoded, truth[0])[-1].iou(truth[-1]) > 0.7
