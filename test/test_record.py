"""Records: what is kept for them, their folder, their format and their replay."""

import errno
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from footage import drifting
from hypothesis import given
from hypothesis import strategies as st
from mcap.reader import make_reader

from ptav_ros.box import Box
from ptav_ros.cli.main import main
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Lesson, Role, State
from ptav_ros.loop.requests import introduce
from ptav_ros.loop.saved import target_bytes
from ptav_ros.media.encoders import encode
from ptav_ros.media.results import read_results
from ptav_ros.recording import format as record_format
from ptav_ros.recording.folder import RESERVE, RecordFolder
from ptav_ros.recording.format import BOXES, IMAGES, MARKERS, message_types, most_bytes, write_record
from ptav_ros.recording.losses import Losses
from ptav_ros.recording.reel import Item, Kind, Reel
from ptav_ros.recording.replay import Cue, cues_in

FRAMES, TRUTH = drifting(12)
CORNER = Box(20.0, 20.0, 40.0, 40.0)
STATES = {"i": State.IDLE, "T": State.TRACKING, "u": State.UNCERTAIN, "l": State.LOST}


@given(st.lists(st.tuples(st.sampled_from(Kind), st.integers(0, 3000), st.booleans()), max_size=80))
def test_the_reel_and_what_is_taken_from_it_never_exceed_its_capacity(arrivals):
    reel = Reel(seconds=3.0, capacity=10_000)
    for number, (kind, size, asked) in enumerate(arrivals):
        now = number / 10
        reel.add(Item(kind, now, bytes(size), target_id=1))
        assert 0 <= reel.size <= 10_000
        if asked:
            reel.gather(now - 2, now + 1)
        if reel.is_due(now):
            assert sum(item.size for item in reel.take()) <= 10_000


def gathered(reel, moments, size):
    for now in range(100):
        reel.add(Item(Kind.IMAGE, now, bytes(size)))
        if now in moments:
            reel.gather(now - 10, now + 5)
        if reel.is_due(now):
            return [item.time for item in reel.take()]


def test_a_record_spans_its_moments_and_keeps_the_first_in_too_little_memory():
    assert gathered(Reel(12, 10**6), [40], size=100) == list(range(30, 46))
    assert gathered(Reel(12, 10**6), [40, 44], size=100) == list(range(30, 50))
    assert gathered(Reel(12, 65_000), [40], size=10_000) == list(range(38, 44))


def test_a_record_has_its_targets_as_they_were_known_when_it_first_shows_them():
    reel = Reel(5, 10**6)
    lessons = {0: (1, b"gone"), 1: (2, b"early"), 3: (2, b"standing"), 17: (2, b"late"), 18: (3, b"new"), 19: (3, b"")}
    target_id = 0
    for now in range(21):
        if now in lessons:
            target_id, data = lessons[now]
            reel.add(Item(Kind.TARGET, now, data, target_id))
        reel.add(Item(Kind.BOX, now, b"", target_id))
    reel.gather(16, 20)
    assert [item.data for item in reel.take() if item.kind == Kind.TARGET] == [b"standing", b"new"]


@pytest.mark.parametrize(
    ("states", "moments"),
    [("TTullllTTll", [0.5, 4.0]), ("TuuuT", []), ("Tuuuuuuu", [0.0]), ("TTl", []), ("lllTT", []), ("Tuiii", [])],
)
def test_each_loss_counts_once_but_a_short_doubt_a_shutdown_or_a_cleared_target_does_not(states, moments):
    losses = Losses()
    seen = [losses.see(int(letter != "i"), STATES[letter], number / 2) for number, letter in enumerate(states)]
    assert [moment for moment in seen if moment is not None] == moments


def store(folder, name, size):
    with folder.writing(folder.path / name, size) as file:
        file.write(bytes(size))


def names(folder):
    return sorted(path.name for path in folder.path.iterdir() if path.is_file())


def test_only_its_own_oldest_records_are_deleted(tmp_path):
    folder = RecordFolder(tmp_path / "records", limit=250)
    store(folder, "1.mcap", 100)
    shutil.copy(folder.path / "1.mcap", folder.path / "0.mcap")
    (folder.path / "1.mcap").rename(folder.path / "kept.mcap")
    (folder.path / "theirs.mcap.part").touch()
    for name in ("2.mcap", "3.mcap", "4.mcap"):
        store(RecordFolder(folder.path, limit=250), name, 100)
    assert names(folder) == ["0.mcap", "3.mcap", "4.mcap", "kept.mcap", "theirs.mcap.part"]


def test_a_full_disk_or_a_killed_writer_leaves_no_half_record_and_costs_no_old_one(tmp_path, monkeypatch):
    folder = RecordFolder(tmp_path, limit=250)
    (tmp_path / ".written").mkdir()
    (tmp_path / ".written/0.mcap").touch()
    (tmp_path / "0.mcap.part").touch()
    store(folder, "1.mcap", 100)
    with pytest.raises(InputError, match="No space"), folder.writing(tmp_path / "2.mcap", 100):
        raise OSError(errno.ENOSPC, "No space left on device")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=RESERVE))
    with pytest.raises(InputError, match="too full"):
        store(folder, "3.mcap", 200)
    assert names(folder) == ["1.mcap"]
    with pytest.raises(InputError, match="Not a directory"):
        RecordFolder(tmp_path / "1.mcap", limit=250).check(0)


def record(path, states, ids, stamped=True):
    """Target 1 is the patch, and target 2 a corner. In `states`, a space is a frame that got no box."""
    types = message_types()

    def serialized(kind, *fields):
        return bytes(types.serialize_cdr(types.types[kind](*fields), kind))

    first = introduce(FRAMES[0], TRUTH[0].resized(20, 24))._replace(lessons=(Lesson(1, b"learned"),))
    items = [Item(Kind.TARGET, 0.0, target_bytes(first), 1)]
    for number, (letter, target_id) in enumerate(zip(states, ids, strict=True)):
        stamp = types.types["builtin_interfaces/msg/Time"](stamped * 9, stamped * number * 33_000_000)
        header = types.types["std_msgs/msg/Header"](stamp, "camera")
        jpeg = np.frombuffer(encode(FRAMES[number].pixels, "jpeg").data, np.uint8)
        items.append(Item(Kind.IMAGE, number / 30, serialized(IMAGES.type, header, "jpeg", jpeg)))
        if letter != " ":
            box = Box(0, 0, 0, 0) if letter in "il" else TRUTH[number] if target_id + letter == "1T" else CORNER
            fields = int(target_id), int(STATES[letter]), box.cx, box.cy, box.w, box.h, 1.0, stamp
            items.append(Item(Kind.BOX, number / 30 + 0.005, serialized(BOXES.type, header, *fields)))
    with path.open("wb") as file:
        write_record(file, items, "request", 0.2)
    assert path.stat().st_size <= most_bytes(items)
    return path


def replay(path, *more):
    out = path.with_suffix(".csv")
    assert main(["track", str(path), "--out", str(out), "--verifier", "none", *more]) == 0
    return [result.estimate for result in read_results(out)]


@pytest.mark.parametrize(("stamped", "more"), [(True, ()), (False, ("--revised",))])
def test_a_replay_follows_the_targets_as_they_are_set_changed_and_cleared(tmp_path, stamped, more):
    estimates = replay(record(tmp_path / "r.mcap", "iiTT TTTTTii", "001111122200", stamped), *more)
    assert [estimate.state for estimate in estimates] == [STATES[letter] for letter in "iiTTTTTTTTii"]
    assert min(estimates[number].box.iou(TRUTH[number]) for number in range(2, 7)) > 0.8
    assert min(estimate.box.iou(CORNER) for estimate in estimates[7:10]) > 0.8


def test_a_target_that_is_not_tracked_at_first_is_searched_for_or_waited_for(tmp_path):
    path = record(tmp_path / "r.mcap", "uullTTTTTTTT", "1" * 12)
    ((frame, box, introduction),) = cues_in(path, can_search=True)
    assert (frame, box, introduction.lessons) == (0, None, (Lesson(1, b"learned"),))
    nothing, (frame, box, introduction) = cues_in(path, can_search=False)
    assert (nothing, frame, box) == (Cue(0), 4, TRUTH[4])
    assert introduction.box == pytest.approx(box)  # It has moved and doubled since it was given.
    assert introduction.windows[Role.CLOSE_UP].region.w == pytest.approx(4 * box.size)
    assert replay(path, "--box", str(CORNER))[0].box == CORNER


def test_a_record_that_begins_in_a_passing_doubt_is_taken_up_where_that_ends(tmp_path, monkeypatch):
    path = record(tmp_path / "r.mcap", "uuuTTu", "1" * 6)
    assert [cue[:2] for cue in cues_in(path, can_search=True)] == [(0, None), (3, TRUTH[3])]
    monkeypatch.setattr("ptav_ros.recording.replay.LONG_DOUBT", 2 / 30)
    assert [cue[:2] for cue in cues_in(path, can_search=True)] == [(0, None)]


def test_a_record_that_cannot_give_a_target_says_why(tmp_path, monkeypatch, capsys):
    def refusal(path):
        assert main(["track", str(path), "--out", str(tmp_path / "out.csv"), "--verifier", "none"]) == 2
        return capsys.readouterr().err

    assert "only a verifier can search" in refusal(record(tmp_path / "hidden.mcap", "ll", "11"))
    damaged = record(tmp_path / "damaged.mcap", "TT", "11")
    damaged.write_bytes(damaged.read_bytes().replace(b"learned", b"learnt!"))
    assert "target-1.npz is not a saved target" in refusal(damaged)
    assert "several records" in refusal(shutil.copy(tmp_path / "hidden.mcap", tmp_path / "a.mcap").parent)
    monkeypatch.setattr(record_format, "VERSION", 2)
    assert "needs a newer ptav_ros" in refusal(record(tmp_path / "newer.mcap", "TT", "11"))


def test_a_record_is_an_indexed_ros_2_bag_with_an_outline_for_each_box(tmp_path):
    with record(tmp_path / "r.mcap", "Tl", "11").open("rb") as file:
        reader = make_reader(file, validate_crcs=True)
        summary = reader.get_summary()
        assert reader.get_header().profile == "ros2"
        assert summary.chunk_indexes
        assert {schema.encoding for schema in summary.schemas.values()} == {"ros2msg"}
        assert {channel.message_encoding for channel in summary.channels.values()} == {"cdr"}
        messages = [message.data for *_, message in reader.iter_messages([MARKERS.topic])]
    drawn, removed = (message_types().deserialize_cdr(data, MARKERS.type) for data in messages)
    assert [(point.x, point.y) for point in drawn.points[:3:2]] == [TRUTH[0][:2], (TRUTH[0].right, TRUTH[0].bottom)]
    assert (removed.action, removed.points) == (removed.REMOVE, [])


def test_version_1_of_records(tmp_path):
    """Never replace this file, which the recorder node wrote: a later format gets another."""
    path = Path(shutil.copy(Path(__file__).with_name("record_1.mcap"), tmp_path))
    ((_, box, introduction),) = cues_in(path, can_search=True)
    assert introduction.box == pytest.approx(box, abs=0.5)
    assert replay(path)[-1].box.iou(box) > 0.8
