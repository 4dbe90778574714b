import struct
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from footage import drifting, texture
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media import jpeg
from ptav_ros.media.depth import read_depth
from ptav_ros.media.encoders import encode, encode_depth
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


@pytest.mark.parametrize(("codec", "limit"), [("png", 3), ("jpeg", 6)])
def test_a_compressed_bayer_image_is_in_colour(codec, limit):
    mosaic = np.frombuffer(encode(PICTURE, "bayer_grbg8").data, np.uint8).reshape(120, 160)
    message = encode(mosaic, codec)
    message.format = f"bayer_grbg8; {codec} compressed "
    assert difference(Decoder().decode(message).bgr(), PICTURE) < limit


def test_h264_in_compressed_images_is_decoded_from_the_next_key_frame():
    encoder = av.CodecContext.create("libx264", "w")
    encoder.width, encoder.height, encoder.pix_fmt = 320, 240, "yuv420p"
    encoder.options = {"tune": "zerolatency", "g": "5"}
    frames, decoder = drifting(10)[0], Decoder()
    for number, frame in enumerate(frames):
        (packet,) = encoder.encode(av.VideoFrame.from_ndarray(frame.pixels, format="bgr24"))
        message = SimpleNamespace(format="h264", data=bytes(packet))
        if 2 <= number < 5:
            with pytest.raises(InputError, match="h264"):
                decoder.decode(message)
        elif number >= 5:
            assert difference(decoder.decode(message).bgr(), frame.pixels) < 5


def test_compressed_depth_is_the_same_as_raw():
    metres = np.linspace(0, 9, 48 * 64, dtype=np.float32).reshape(48, 64)
    millimetres = (1000 * metres).astype(np.uint16)
    assert (read_depth(encode_depth(millimetres)) == millimetres).all()
    decoded = read_depth(encode_depth(metres))
    assert np.isnan(decoded[0, 0]) and decoded[2:] == pytest.approx(metres[2:], abs=0.01)
    assert Decoder().decode(encode_depth(metres)).bgr().std() > 20
    with pytest.raises(InputError, match="16 bits"):
        read_depth(encode(PICTURE, "jpeg"))


def test_depth_in_the_rvl_code():
    # Two holes; two depths, +2000 and -1; one hole; no depth. 4000 is 7640 in octal.
    nibbles = [2, 2, 0 + 8, 4 + 8, 6 + 8, 7, 1, 1, 0]
    code = b"".join(bytes.fromhex("".join(f"{n:x}" for n in nibbles[i : i + 8]).ljust(8, "0"))[::-1] for i in (0, 8))
    message = SimpleNamespace(format="16UC1; compressedDepth rvl", data=bytes(12) + struct.pack("<II", 5, 1) + code)
    assert read_depth(message).tolist() == [[0, 0, 2000, 1999, 0]]
    message.data = message.data[:12] + struct.pack("<II", 500, 1) + code
    with pytest.raises(InputError, match="corrupt"):
        read_depth(message)


@pytest.fixture(scope="module")
def large_jpeg():
    image = cv2.resize(PICTURE, (1603, 1001))
    image[500:532, 800:832:2] = 0  # Lines a pixel wide, which no reduced picture shows.
    message = encode(image, "jpeg")
    return message, Frame(cv2.imdecode(np.frombuffer(message.data, np.uint8), cv2.IMREAD_COLOR))


@pytest.mark.parametrize("step", [2, 3, 4, 9])
def test_a_large_jpeg_gives_coarse_windows_and_then_fine_ones(large_jpeg, step):
    message, whole = large_jpeg
    frame = Decoder().decode(message)
    assert (frame.bounds, frame.nbytes) == (whole.bounds, len(message.data))
    coarse, fine = Box(1603 - 30 * step, 10, 32 * step, 32 * step), Box(800, 500, 32, 32)
    assert difference(frame.sample(coarse, (32, 32)), whole.sample(coarse, (32, 32))) < 1.5
    assert (frame.sample(fine, (32, 32)) == whole.sample(fine, (32, 32))).all()


def test_large_jpegs_are_decoded_once_each_as_finely_as_they_are_read(large_jpeg, monkeypatch):
    flags, imdecode = [], jpeg.imdecode
    monkeypatch.setattr(jpeg, "imdecode", lambda data, flag: flags.append(flag) or imdecode(data, flag))
    monkeypatch.setattr(jpeg, "CACHE_BYTES", 10**6)
    decoder, frames, region = Decoder(), [], Box(0, 0, 128, 128)
    for _ in range(6):
        frames.append(decoder.decode(large_jpeg[0]))
        newest = frames[-1].sample(region, (32, 32))
    assert flags[1:] == [cv2.IMREAD_REDUCED_COLOR_4] * 6
    assert (frames[0].sample(region, (32, 32)) == newest).all()
    assert len(flags) == 7  # The oldest has been trimmed to the surroundings of that window,
    frames[0].sample(region.shifted(800, 400), (32, 32))
    assert len(flags) == 8  # and holds nothing else.


@given(st.floats(-80, 1620), st.floats(-80, 1020), st.floats(-12, 12), st.booleans())
def test_a_trimmed_picture_gives_the_same_windows_as_a_whole_one(large_jpeg, x, y, shift, padded):
    whole, first = large_jpeg[1], Box(x, y, 60, 40)
    picture = jpeg.Picture(1, whole.pixels)
    picture.locate(first)
    picture.trim()
    pixels, within = picture.locate(region := first.shifted(shift, -shift))
    assert picture.nbytes < whole.nbytes / 100
    assert difference(Frame(pixels).sample(within, (48, 32), padded), whole.sample(region, (48, 32), padded)) < 0.01


@pytest.mark.parametrize(
    "options", [(), (cv2.IMWRITE_JPEG_PROGRESSIVE, 1), (cv2.IMWRITE_JPEG_RST_INTERVAL, 7), "turned"]
)
def test_every_kind_of_large_jpeg_has_its_size_and_pixels(large_jpeg, options):
    data = cv2.imencode(".jpg", large_jpeg[1].pixels, () if options == "turned" else options)[1].tobytes()
    if options == "turned":  # An EXIF segment with one tag: orientation 6.
        exif = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 6, 0, 0)
        data = data[:2] + b"\xff\xe1" + struct.pack(">H", len(exif) + 2) + exif + data[2:]
    whole = Frame(cv2.imdecode(np.frombuffer(data, np.uint8), cv2.IMREAD_COLOR))
    frame = Decoder().decode(SimpleNamespace(format="jpeg", data=data))
    assert frame.bounds == whole.bounds == ((0, 0, 1001, 1603) if options == "turned" else (0, 0, 1603, 1001))
    assert (frame.bgr() == whole.pixels).all()


def test_a_large_jpeg_that_is_cut_short_is_refused_at_once(large_jpeg):
    with pytest.raises(InputError, match="corrupt"):
        Decoder().decode(SimpleNamespace(format="jpeg", data=large_jpeg[0].data[:50_000]))
