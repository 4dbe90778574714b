import csv
import json
import signal
import subprocess
import sys

import cv2
import pytest
from footage import drifting, write_sequence

from ptav_ros.cli.main import COMMANDS, main
from ptav_ros.media.results import read_results

_, TRUTH = drifting(12)


def ptav(*words):
    return main([str(word) for word in words])


def track(source, out, *more):
    assert ptav("track", source, "--box", TRUTH[0], "--out", out, "--verifier", "none", *more) == 0
    return [result.estimate for result in read_results(out)]


@pytest.mark.parametrize("command", [[], *([name] for name in COMMANDS)])
def test_help_loads_nothing_heavy(command):
    run = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "ptav_ros", *command, "--help"], capture_output=True, text=True
    )
    assert "usage: ptav" in run.stdout
    assert not {"numpy", "torch", "rclpy"} & set(run.stderr.split())


def test_the_tracking_side_never_imports_torch():
    code = (
        "import sys, ptav_ros.pipeline, ptav_ros.trackers.agile; print('torch' in sys.modules, 'rclpy' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["False", "False"]


@pytest.mark.parametrize(
    "more", [(), ("--revised",), ("--pacing", "mts", "--revised"), ("--pacing", "mtm", "--set", "selector.interval=1")]
)
def test_track_writes_a_repeatable_result_and_a_video(tmp_path, more):
    write_sequence(tmp_path / "seq")
    estimates = track(tmp_path / "seq", tmp_path / "a.csv", "--video", tmp_path / "a.mp4", *more)
    assert (
        (tmp_path / "a.csv")
        .read_text()
        .startswith("frame,x,y,width,height,confidence,state,ms\n0,140.00,100.00,40.00,48.00,")
    )
    assert estimates[-1].box.iou(TRUTH[-1]) > 0.7
    assert estimates == track(tmp_path / "seq/img", tmp_path / "b.csv", *more)
    assert cv2.VideoCapture(str(tmp_path / "a.mp4")).get(cv2.CAP_PROP_FRAME_COUNT) == 12
    assert len(track(tmp_path / "a.mp4", tmp_path / "c.csv")) == 12


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["missing.mp4", "--box", "1,1,9,9"], "does not exist"),
        (["seq/groundtruth_rect.txt", "--box", "1,1,9,9"], "not a video"),
        (["seq"], "--box"),
        (["seq", "--box", "-500,1,9,9"], "outside"),
        (["seq", "--box", "1,1,9,9", "--tracker", "csrt"], "agile"),
        (["seq", "--box", "1,1,9,9", "--video", "out.csv"], "different files"),
        (["seq", "--box", "1,1,9,9", "--verifier", "none", "--video", "out.xyz"], "cannot write a video"),
    ],
)
def test_track_refuses_bad_input_and_keeps_the_old_result(tmp_path, monkeypatch, capsys, words, cause):
    monkeypatch.chdir(tmp_path)
    write_sequence(tmp_path / "seq", 2)
    track("seq", tmp_path / "out.csv")
    kept = (tmp_path / "out.csv").read_text()
    assert ptav("track", *words, "--out", "out.csv") == 2
    assert cause in capsys.readouterr().err
    assert (tmp_path / "out.csv").read_text() == kept


def test_eval_runs_in_parallel_resumes_and_does_not_mix_settings(tmp_path, capsys):
    for name in "ab":
        write_sequence(tmp_path / "set" / name)
    (tmp_path / "set/index.csv").write_text("name,fps,attributes\na,10,FM OCC\nb,30,FM\n")
    out = tmp_path / "out"
    command = "eval", tmp_path / "set", "--verifier", "none", "--out", out, "--jobs", 2
    assert ptav(*command) == 0
    name, auc = (out / "by_sequence.csv").read_text().splitlines()[-1].split(",")[:2]
    assert (name, float(auc) > 0.8) == ("(all)", True)
    assert [line[:5] for line in (out / "by_attribute.csv").read_text().splitlines()[1:]] == ["FM,2,", "OCC,1"]
    assert all(cv2.imread(str(out / name)) is not None for name in ("success.png", "precision.png"))
    finished = (out / "tracks/a.csv").stat().st_mtime_ns
    (out / "tracks/b.csv").rename(out / "tracks/b.part")
    assert ptav(*command) == 0
    assert ((out / "tracks/a.csv").stat().st_mtime_ns, (out / "tracks/b.csv").exists()) == (finished, True)
    assert ptav(*command, "--tracker", "kcf") == 2
    assert "tracker=agile" in capsys.readouterr().err


def test_eval_repeats_its_variants_and_records_a_delay_in_cpu_time(tmp_path):
    write_sequence(tmp_path / "set/a")
    (tmp_path / "set/index.csv").write_text("name,fps\na,5\n")
    out = tmp_path / "out"
    more = "--variants", "plain,looking-away,grey+reversed", "--repeats", 2, "--verifier-delay", "3x", "--jobs", 1
    assert ptav("eval", tmp_path / "set", "--verifier", "none", "--out", out, *more) == 0
    with (out / "by_variant.csv").open() as file:
        rows = {row["variant"]: row for row in csv.DictReader(file)}
    assert list(rows) == ["plain", "plain, sd", "grey+reversed", "grey+reversed, sd"]  # It is too short to look away.
    assert (rows["plain"]["kept"], rows["plain"]["wrong"], float(rows["plain"]["cpu"]) > 0) == ("1.000", "0.000", True)
    starts = [read_results(out / f"tracks/grey+reversed+jitter{seed}/a.csv")[0].estimate.box for seed in (1, 2)]
    assert starts[0] != starts[1] and all(box.iou(TRUTH[-1]) > 0.9 for box in starts)
    assert json.loads((out / "settings.json").read_text())["verifier_delay"] == "3x"


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 130), (signal.SIGHUP, 129)])
def test_a_signal_that_compiled_code_turns_into_another_error_gives_no_traceback(monkeypatch, number, status):
    def run(arguments):
        try:
            signal.raise_signal(number)
        except KeyboardInterrupt as error:
            raise SystemError("returned a result with an exception set") from error

    monkeypatch.setattr("ptav_ros.cli.vot.run", run)
    before = {each: signal.signal(each, signal.SIG_DFL) for each in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)}
    try:
        assert ptav("vot") == status
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)


def test_a_trax_client_runs_us_and_resets_us(tmp_path):
    trax = pytest.importorskip("trax", reason="the VOT toolkit's protocol")
    from trax.client import Client

    write_sequence(tmp_path / "seq")
    images = [{"color": trax.FileImage.create(str(path))} for path in sorted((tmp_path / "seq/img").iterdir())]
    command = [sys.executable, "-m", "ptav_ros", "vot", "--verifier", "none"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as server:
        client = Client(stream=(server.stdin.fileno(), server.stdout.fileno()), log=lambda _: None)
        for first in (0, 6):
            client.initialize(images[first], [(trax.Rectangle.create(*TRUTH[first]), {})], {})
            replies = [client.frame(image, {}, [])[0] for image in images[first + 1 : first + 6]]
            assert TRUTH[first + 5].iou(type(TRUTH[0])(*replies[-1][0][0].bounds())) > 0.8
        client.quit()
    assert server.returncode == 0
