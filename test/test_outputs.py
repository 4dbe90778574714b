"""No command loses a user's file, and what it wrote can be used however it ended."""

import contextlib
import functools
import os
import resource
import signal
import subprocess
import sys
import time

import cv2
import pytest
from footage import drifting, write_sequence

from ptav_ros.cli.main import main
from ptav_ros.errors import InputError
from ptav_ros.evaluation import runner
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.loop.requests import introduce
from ptav_ros.loop.saved import save_target
from ptav_ros.media.drawing import VideoWriter
from ptav_ros.media.outputs import check_outputs, writing
from ptav_ros.media.results import Result, read_results, write_results
from ptav_ros.media.sources import open_source
from ptav_ros.verifiers.fusion.score import SHIPPED

FRAMES, TRUTH = drifting(12)
TRACK = ["--box", str(TRUTH[0]), "--verifier", "none"]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture
def here(tmp_path, monkeypatch):
    """A video that ptav itself wrote, other names for it, a data set, and some files of the user's."""
    monkeypatch.chdir(tmp_path)
    clip = tmp_path / "seq/clip.mp4"
    with writing(clip), VideoWriter(clip, 30) as video:
        for frame in FRAMES:
            video.write(frame.pixels)
    with writing(tmp_path / "score.json"):
        (tmp_path / "score.json").write_bytes(SHIPPED.read_bytes())
    (tmp_path / "seq/groundtruth_rect.txt").write_text("".join(f"{box}\n" for box in TRUTH))
    os.link(clip, "hard.mp4")
    os.symlink(clip, "soft.mp4")
    write_sequence(tmp_path / "set/a", 4)
    for name in ("mine.csv", "mine.mp4", "mine.safetensors", "a/settings.json", "b/success.png", "c/tracks/a.csv"):
        (tmp_path / name).parent.mkdir(exist_ok=True, parents=True)
        (tmp_path / name).write_text("{}")
    return tmp_path


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        *(
            (f"track seq --out new.csv --video {name}", "the input")
            for name in ("seq/clip.mp4", "hard.mp4", "soft.mp4")
        ),
        ("track soft.mp4 --out set/../seq/clip.mp4", "the input"),
        ("track set/a --out set/a/img/0002.jpg", "the input"),
        ("track seq --set fusion.weights=score.json --out set/../score.json", "the input"),
        ("calibrate set --set fusion.weights=score.json", "the input"),
        ("calibrate seq --out soft.mp4", "the input"),
        ("track set/a --out set/a/groundtruth_rect.txt", "not as ptav wrote it"),
        ("track seq --out mine.csv --video new.mp4", "not as ptav wrote it"),
        ("track seq --out new/new.csv --video mine.mp4", "not as ptav wrote it"),
        ("track seq --out set", "is a folder"),
        ("track seq --out mine.csv/new.csv", "not a folder"),
        *((f"eval set --verifier none --out {name}", "not as ptav wrote it") for name in "abc"),
        ("bench peers set --weights . --out b", "not as ptav wrote it"),
        ("train set --out mine.safetensors", "not as ptav wrote it"),
        ("demo --out mine.mp4", "not as ptav wrote it"),
    ],
)
def test_a_command_that_would_lose_a_file_is_refused_before_it_writes(here, capsys, command, cause):
    before = contents(here)
    assert main(command.split() + (TRACK if command.startswith("track") else [])) == 2
    assert cause in capsys.readouterr().err
    assert contents(here) == before


def test_our_own_output_is_replaced_wherever_its_folder_moves_until_it_is_edited(here):
    assert main(["track", "seq", "--out", "out/a.csv", "--video", "out/a.mkv", *TRACK]) == 0
    (here / "out").rename("moved")
    assert main(["track", "seq", "--out", "moved/a.csv", "--video", "moved/a.mkv", *TRACK]) == 0
    (here / "moved/a.csv").write_text((here / "moved/a.csv").read_text().replace("TRACKING", "tracking"))
    with pytest.raises(InputError, match="not as ptav wrote it"):
        check_outputs([here / "moved/a.csv"])


def test_eval_scores_no_result_of_other_footage_or_other_code(here, monkeypatch):
    def auc():
        assert main(["eval", "set", "--verifier", "none", "--out", "out"]) == 0
        return float((here / "out/by_variant.csv").read_text().splitlines()[1].split(",")[2])

    before = auc()
    for path in sorted((here / "set/a/img").iterdir())[1:]:
        cv2.imwrite(str(path), cv2.imread(str(path)) * 0)
    assert auc() < before - 0.1
    made = (here / "out/tracks/a.csv").stat().st_mtime_ns
    monkeypatch.setattr(runner, "_code", lambda: "changed")
    auc()
    assert (here / "out/tracks/a.csv").stat().st_mtime_ns != made


@contextlib.contextmanager
def room_for(size):
    """Past this size, a write to any file fails as it does on a full disk."""
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.mark.parametrize("name", ["out.mp4", "out.mkv", "out.avi"])
def test_a_full_disk_is_an_error_and_the_video_so_far_plays(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"), room_for(100_000), VideoWriter(tmp_path / name, 30) as video:
        for frame in FRAMES * 50:
            video.write(frame.pixels)
    assert len(list(open_source(tmp_path / name).frames())) >= 12


def test_a_target_that_does_not_fit_on_the_disk_leaves_the_folder_as_it_was(tmp_path):
    save_target(tmp_path / "old.npz", introduce(FRAMES[0], TRUTH[0]))
    before = contents(tmp_path)
    for name in ("old.npz", "new.npz"):
        with pytest.raises(InputError, match="cannot write"), room_for(1000):
            save_target(tmp_path / name, introduce(FRAMES[5], TRUTH[5]))
    assert contents(tmp_path) == before


def test_a_full_disk_is_an_error_and_leaves_whole_rows(tmp_path):
    with pytest.raises(InputError, match="cannot write"), room_for(300):
        write_results(tmp_path / "out.csv", [Result(Estimate(State.TRACKING, box, 1.0), 1.0) for box in TRUTH])
    assert [result.estimate.box for result in read_results(tmp_path / "out.csv")] == TRUTH[:5]


def test_after_sighup_the_exit_is_an_error_and_both_outputs_can_be_read_and_replaced(here):
    for number in range(5, 5000):
        os.link("set/a/img/0004.jpg", f"set/a/img/{number:04}.jpg")
    command = [sys.executable, "-m", "ptav_ros", "track", "set/a", "--out", "o.csv", "--video", "o.mp4", *TRACK]
    default = functools.partial(signal.signal, signal.SIGHUP, signal.SIG_DFL)  # even if the tests run under nohup
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, preexec_fn=default) as process:
        while process.poll() is None and not (os.path.exists("o.csv") and os.path.getsize("o.csv") > 500):
            time.sleep(0.01)
        process.send_signal(signal.SIGHUP)
        assert process.stderr.read() == "ptav: stopped before the end, by SIGHUP\n"
    assert process.returncode == 129
    assert len(list(open_source("o.mp4").frames())) >= len(read_results(here / "o.csv")) > 5
    check_outputs([here / "o.csv", here / "o.mp4"])
