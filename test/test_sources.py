"""Videos, folders, bags and streams as users have them."""

import contextlib
import http.server
import itertools
import shutil
import socket
import threading
import time
from types import SimpleNamespace

import av
import cv2
import numpy as np
import pytest
from footage import drifting, texture

from ptav_ros.box import Box
from ptav_ros.cli.main import main
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.media import live
from ptav_ros.media.encoders import encode, write_bag
from ptav_ros.media.results import read_results
from ptav_ros.media.sources import open_source

FRAMES, TRUTH = drifting(40)
IMAGES = [frame.pixels for frame in FRAMES]


def track(source, out, *more):
    """The exit status, and the boxes."""
    status = main(["track", str(source), "--box", str(TRUTH[0]), "--out", str(out), "--verifier", "none", *more])
    return status, [result.estimate.box for result in read_results(out)] if status == 0 else None


def follows(boxes):
    return all(box.iou(truth) > 0.6 for box, truth in zip(boxes, TRUTH, strict=False) if box) and boxes[-1]


def write_video(path, codec, images=IMAGES, damaged=(), stamps=None, container_options=None, **options):
    with av.open(f"file:{path}", "w", container_options=container_options or {}) as container:
        stream = container.add_stream(codec, 25, options={"b": "2M", **options})
        stream.codec_context.height, stream.codec_context.width = images[0].shape[:2]
        stream.codec_context.pix_fmt = "yuvj420p" if codec == "mjpeg" else "yuv420p"
        packets = []
        for stamp, image in zip(stamps or itertools.count(), images, strict=False):
            picture = av.VideoFrame.from_ndarray(image, format="bgr24")
            picture.pts = stamp
            packets += stream.encode(picture)
        for packet in [*packets, *stream.encode(None)]:
            if packet.pts in damaged:
                packet.update(bytes(packet)[:8] + bytes([0x55]) * (packet.size - 8))
            container.mux(packet)
    return path


@pytest.mark.parametrize(("name", "codec"), [("v.avi", "mjpeg"), ("v.mp4", "mjpeg"), ("v.mkv", "mjpeg")])
def test_a_damaged_frame_is_skipped_named_and_keeps_its_row(tmp_path, caplog, name, codec):
    status, boxes = track(write_video(tmp_path / name, codec, damaged=[20]), tmp_path / "out.csv")
    assert (status, len(boxes), boxes.index(None), boxes.count(None)) == (0, 40, 20, 1)
    assert follows(boxes)
    assert "skipped frame 20," in caplog.text


def test_damage_between_key_frames_does_not_end_the_video(tmp_path, caplog):
    path = write_video(tmp_path / "v.mp4", "libx264", g="10", bf="0")
    with av.open(str(path)) as container:
        place = [packet.pos for packet in container.demux()][15]
    with path.open("r+b") as file:
        file.seek(place)
        file.write(b"\xff" * 16)
    numbers = [reading.number for reading in open_source(path).readings()]
    assert (15 in numbers, numbers[-20:]) == (False, list(range(20, 40)))
    assert "skipped frame" in caplog.text


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.avi"])
def test_a_video_that_was_cut_short_says_so_and_a_whole_one_says_nothing(tmp_path, caplog, name):
    index_first = {"movflags": "faststart"} if name == "v.mp4" else {}
    path = write_video(tmp_path / name, "mpeg4", g="1", container_options=index_first)
    assert (len(list(open_source(path).frames())), caplog.text) == (40, "")
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 10 < len(list(open_source(path).frames())) < 30
    assert "cut short" in caplog.text


@pytest.mark.parametrize(("name", "codec"), [("12:30:00.mp4", "libx264"), ("tv.ts", "mpeg2video")])
def test_an_interlaced_video_and_a_name_with_a_colon_track(tmp_path, monkeypatch, caplog, name, codec):
    monkeypatch.chdir(tmp_path)
    with av.open(f"file:{write_video(name, codec, flags='+ildct+ilme')}") as container:
        assert next(container.decode()).interlaced_frame
    status, boxes = track(name, tmp_path / "out.csv", "--video", "at 12:31:00.mp4")
    assert (status, len(boxes), caplog.text) == (0, 40, "")
    assert follows(boxes)
    assert open_source("at 12:31:00.mp4").length == 40


@pytest.mark.parametrize("name", ["v.avi", "v.h264", "v.ts", "v.mp4"])
def test_frames_that_are_stored_out_of_order_are_not_taken_for_damage(tmp_path, caplog, name):
    source = open_source(write_video(tmp_path / name, "libx264", bf="2", b_strategy="0"))
    assert [number for number, _, _ in source.readings()] == list(range(40))
    assert [timed.time for timed in source.timed()] == pytest.approx(np.arange(40) / 25)
    assert (pixels_of(source)[30:2:-9] == [frame.pixels for frame in source.pick(range(30, 2, -9))]).all()
    assert caplog.text == ""


def test_a_video_has_its_own_times_unless_a_rate_is_given(tmp_path):
    path = write_video(tmp_path / "v.mkv", "mpeg4", IMAGES[:4], stamps=[5, 6, 7, 32])
    assert [timed.time for timed in open_source(path).timed()] == pytest.approx([0, 0.04, 0.08, 1.08])
    assert [timed.time for timed in open_source(path, fps=10).timed()] == pytest.approx([0, 0.1, 0.2, 0.3])


@pytest.mark.parametrize("colours", [{}, {"colorspace": "bt709"}, {"color_range": "pc"}])
def test_a_window_of_a_large_video_is_that_of_the_whole_picture(tmp_path, colours):
    image = cv2.resize(texture(5, (160, 120), 20), (1440, 810))
    frame = next(open_source(write_video(tmp_path / "v.mkv", "mpeg2video", [image], **colours)).frames())
    assert frame.nbytes < 0.6 * image.nbytes
    for region in (Box(300, 200, 64, 48), Box(-100, 700, 400, 300)):
        ours, whole = (f.sample(region, (64, 48), padded=True) for f in (frame, Frame(frame.pixels)))
        assert np.abs(ours.astype(int) - whole).mean() < 1.5


def write_images(folder, names):
    """Each is as bright as its place in `names`."""
    for number, name in enumerate(names):
        cv2.imwrite(str(folder / name), np.full((24, 32, 3), 10 * number, np.uint8))


def order(source):
    return [round(frame.pixels.mean() / 10) for frame in source.frames()]


def test_images_named_by_seconds_are_in_order_of_time(tmp_path):
    write_images(tmp_path, ["7.png", "7.04.png", "7.2.png", "7.24.png", "10.0.png"])
    assert order(open_source(tmp_path)) == [0, 1, 2, 3, 4]
    assert [timed.time for timed in open_source(tmp_path).timed()] == pytest.approx([0, 0.04, 0.2, 0.24, 3])


@pytest.mark.parametrize("names", [["f1.png", "f2.png", "f10.png"], ["1.5.png", "1.75.png", "2.png"]])
def test_a_stray_image_is_left_out_and_named(tmp_path, caplog, names):
    write_images(tmp_path, [*names, "cover.png"])
    assert order(open_source(tmp_path)) == [0, 1, 2]
    assert "cover.png" in caplog.text


@pytest.mark.parametrize(
    "names",
    [
        ["left1.png", "right1.png", "left2.png", "right2.png"],
        ["1_left.png", "1_right.png", "2_left.png", "2_right.png"],
        ["1.jpg", "1.png", "2.png"],
        ["5.png", "5 (2).png", "6.png"],
        ["1.1.png", "1.10.png", "1.2.png"],
    ],
)
def test_an_ambiguous_folder_is_refused_with_two_of_its_names(tmp_path, names):
    write_images(tmp_path, names)
    with pytest.raises(InputError) as error:
        open_source(tmp_path)
    assert names[0] in str(error.value) and names[1] in str(error.value)


@pytest.mark.parametrize("content", [b"not an image", encode(IMAGES[0], "png").data])
def test_an_image_that_is_no_frame_is_skipped_unless_it_is_the_first(tmp_path, caplog, content):
    write_images(tmp_path, [f"{number}.png" for number in range(5)])
    for name in ("2.png", "4.png"):
        (tmp_path / name).write_bytes(content)
    assert order(open_source(tmp_path)) == [0, 1, 3]
    assert "2.png" in caplog.text and "4.png" in caplog.text
    (tmp_path / "0.png").write_bytes(content)
    with pytest.raises(InputError, match=r"0\.png"):
        order(open_source(tmp_path))


def messages(encoding="png", stamps=(0,) * 6):
    return [SimpleNamespace(**vars(encode(image, encoding)), stamp=s) for image, s in zip(IMAGES, stamps, strict=False)]


def pixels_of(source):
    return np.array([frame.pixels for frame in source.frames()])


@pytest.mark.parametrize("storage", ["SQLITE3", "MCAP"])
@pytest.mark.parametrize("compression", ["", "MESSAGE", "FILE"])
def test_a_bag_opens_by_folder_by_file_and_without_its_metadata(tmp_path, storage, compression):
    bag = tmp_path / "bag"
    write_bag(bag, storage, {"/raw": messages("rgb8")}, compression)
    (file,) = bag.glob("bag*")
    for name in (bag, bag / "metadata.yaml", file):
        assert (pixels_of(open_source(name)) == IMAGES[:6]).all()
    (bag / "metadata.yaml").unlink()
    assert (pixels_of(open_source(bag)) == IMAGES[:6]).all()


@pytest.mark.parametrize(("storage", "cure"), [("SQLITE3", ".recover"), ("MCAP", "mcap recover")])
@pytest.mark.parametrize("compression", ["", "FILE"])
def test_a_bag_that_was_cut_short_names_the_cure_and_its_whole_parts_play(tmp_path, caplog, storage, cure, compression):
    write_bag(tmp_path / "bag", storage, {"/raw": messages()}, compression)
    (file,) = (tmp_path / "bag").glob("bag*")
    whole = file.read_bytes()
    file.write_bytes(whole[: len(whole) // 2])
    with pytest.raises(InputError, match=cure):
        pixels_of(open_source(tmp_path / "bag"))
    (tmp_path / "bag/metadata.yaml").unlink()
    file.with_name(f"a_{file.name}").write_bytes(whole)
    assert len(pixels_of(open_source(tmp_path / "bag"))) == 6
    assert cure in caplog.text


def test_a_ros_1_bag_names_the_cure(tmp_path):
    (tmp_path / "old.bag").write_bytes(b"#ROSBAG V2.0\n")
    with pytest.raises(InputError, match="rosbags-convert"):
        open_source(tmp_path / "old.bag")


@pytest.mark.parametrize(
    ("stamps", "times"),
    [
        ([500, 500.05, 500.1, 502.1, 502.15], [0, 0.05, 0.1, 2.1, 2.15]),
        ([0, 0, 0], [0, 0.1, 0.2]),
        ([9, 9.05, 3, 3.05], [0, 0.05, 0.15, 0.2]),
    ],
)
def test_a_bag_has_its_images_own_times(tmp_path, stamps, times):
    write_bag(tmp_path / "bag", "MCAP", {"/a": messages(stamps=stamps), "/longer": messages(stamps=[0] * 20)})
    source = open_source(tmp_path / "bag", topic="a")
    assert [timed.time for timed in source.timed()] == pytest.approx(times)
    assert source.fps == pytest.approx(1 / times[1])


def test_a_bag_has_its_cameras_calibration(tmp_path):
    def info(focal):
        matrices = {"d": np.zeros(5), "k": np.full(9, focal), "r": np.zeros(9), "p": np.zeros(12)}
        return [SimpleNamespace(height=240, width=320, distortion_model="", binning_x=0, binning_y=0, **matrices)]

    topics = {"/a/image/compressed": messages(), "/b/image": messages(), "/a/camera_info": info(300.0)}
    write_bag(tmp_path / "bag", "MCAP", topics | {"/c/camera_info": info(900.0)})
    assert open_source(tmp_path / "bag", topic="/a/image/compressed").calibration.fields["k"][0] == 300
    assert open_source(tmp_path / "bag", topic="/b/image").calibration is None


def test_track_wants_the_right_topic_of_a_bag(tmp_path, capsys):
    write_bag(tmp_path / "one", "MCAP", {"/raw": messages("rgb8")})
    write_bag(tmp_path / "two", "SQLITE3", {"/raw": messages("rgb8"), "/small": messages()})
    out = tmp_path / "out.csv"
    status, boxes = track(tmp_path / "one", out)
    assert (status, bool(follows(boxes))) == (0, True)
    assert track(tmp_path / "two", out, "--image-topic", "small") == (0, boxes)
    for bag, more in (("one", ["--image-topic", "/wrong"]), ("two", ["--image-topic", "/wrong"]), ("two", [])):
        assert track(tmp_path / bag, out, *more)[0] == 2
        assert "/raw" in capsys.readouterr().err


@contextlib.contextmanager
def serving(answer):
    """An HTTP server on loopback, which calls `answer` with each request's handler."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            with contextlib.suppress(ConnectionError):
                answer(self)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://user:secret@127.0.0.1:{server.server_port}/video"
        finally:
            server.shutdown()


def send_jpegs(handler, brightness, count):
    handler.send_response(200)
    handler.send_header("Content-Type", "multipart/x-mixed-replace; boundary=next")
    handler.end_headers()
    data = encode(np.full((48, 64, 3), brightness, np.uint8), "jpeg").data
    for _ in range(count):
        handler.wfile.write(
            b"--next\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%s\r\n" % (len(data), data)
        )
        time.sleep(0.01)


def test_a_stream_that_fails_ends_or_falls_silent_is_opened_again(monkeypatch, caplog):
    monkeypatch.setattr(live, "TIMEOUT", 1.0)
    connections, done = itertools.count(), threading.Event()

    def answer(handler):
        number = next(connections)
        if number == 0:
            return handler.send_error(503)
        send_jpegs(handler, 50 * min(number, 3), 30)
        if number == 2:
            done.wait()

    seen = []
    with serving(answer) as url:
        for frame, moment in open_source(url).timed():
            seen.append((round(frame.pixels.mean() / 50), moment))
            if seen[-1][0] == 3:
                break
        done.set()
    assert {shade for shade, _ in seen} == {1, 2, 3}
    assert (np.diff([moment for _, moment in seen]) > 0).all()
    assert seen[-1][1] - seen[-2][1] > 0.5  # The outage shows, so the track is broken there.
    assert "trying again" in caplog.text and "secret" not in caplog.text


def test_a_stream_that_never_answers_is_an_error_with_its_cause():
    with (
        serving(lambda handler: handler.send_error(404)) as url,
        pytest.raises(InputError, match=r"no frame for 1 s.*404"),
    ):
        next(open_source(url, patience=1).frames())


def test_a_file_on_a_server_is_tracked_once(tmp_path):
    path = write_video(tmp_path / "v.mkv", "mpeg4", IMAGES[:15])

    def answer(handler):
        handler.send_response(200)
        handler.send_header("Content-Length", str(path.stat().st_size))
        handler.end_headers()
        with path.open("rb") as file:
            shutil.copyfileobj(file, handler.wfile)

    with serving(answer) as url:
        status, boxes = track(url, tmp_path / "out.csv")
    assert (status, len(boxes), bool(follows(boxes))) == (0, 15, True)


def test_a_slow_reader_of_a_udp_stream_gets_the_newest_frame(tmp_path):
    data = write_video(tmp_path / "v.ts", "mpeg2video", g="1").read_bytes()
    with socket.socket(type=socket.SOCK_DGRAM) as probe:
        probe.bind(("127.0.0.1", 0))
        address = probe.getsockname()
    done = threading.Event()

    def send():
        with socket.socket(type=socket.SOCK_DGRAM) as sender:
            for start in itertools.cycle(range(0, len(data), 1316)):
                sender.sendto(data[start : start + 1316], address)
                if done.wait(0.0005):
                    return

    threading.Thread(target=send, daemon=True).start()
    readings = open_source("udp://{}:{}?localaddr=127.0.0.1".format(*address)).readings()
    try:
        numbers = [next(readings).number]
        for _ in range(50):
            time.sleep(0.1)
            numbers.append(next(readings).number)
            if numbers[-1] > numbers[-2] + 1:
                break
    finally:
        done.set()
        readings.close()
    assert numbers[-1] > numbers[-2] + 1
