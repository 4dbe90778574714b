import signal

import cv2
import numpy as np
import pytest
from footage import write_sequence

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation import peers, report, variants
from ptav_ros.evaluation.datasets import find_sequences
from ptav_ros.evaluation.metrics import Cpu, Outcome, precision_curve, success_curve, summarise
from ptav_ros.evaluation.sequence import Mark, Sequence
from ptav_ros.evaluation.workers import in_parallel
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.media.drawing import VideoWriter
from ptav_ros.media.results import Result

NAN = [np.nan] * 4


def results(boxes):
    return [
        Result(Estimate(State.TRACKING, Box(*box), 1.0) if box is not None else Estimate(State.LOST), 1.0)
        for box in boxes
    ]


def labelled(truth, marks=(), fps=2.0):
    return Sequence("made-up", (), np.array(truth, float), stated_fps=fps, marks=np.array(marks, np.uint8))


def test_the_metrics_by_hand():
    box = [0, 0, 30, 10]
    outcome = Outcome.of(
        results([box, [10, 0, 30, 10], None, box, None]), labelled([box, box, box, NAN, NAN]), Cpu(0.5, 0.25)
    )
    expected = {
        "auc": 30 / 63,
        "precision": 2 / 3,
        "success": 1 / 3,
        "centre_error": 5,
        "miss": 1 / 3,
        "ghost": 0.5,
        "held": 1,
        "ms": 1,
        "kept": 2 / 3,
        "wrong": 1 / 3,
        "switches": 0,
        "drops": 0,
        "cpu": 0.2,
        "verifier_cpu": 0.1,
    }
    assert summarise([outcome]) == pytest.approx(expected)


def test_got10k_reads_our_results_and_scores_them_as_we_do(tmp_path):
    got10k = pytest.importorskip("got10k.experiments", reason="the reference toolkit")
    write_sequence(tmp_path / "Seq", 30)
    (sequence,) = find_sequences(tmp_path)
    rows = results(sequence.truth + np.random.default_rng(0).integers(-15, 15, (30, 4)) + 0.25)
    report.write_for_toolkits(sequence, rows, tmp_path / "Seq.txt")
    experiment = object.__new__(got10k.ExperimentOTB)  # Its constructor downloads the dataset.
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    boxes, truth = (np.loadtxt(tmp_path / name, delimiter=",") for name in ("Seq.txt", "Seq/groundtruth_rect.txt"))
    success, precision = experiment._calc_curves(*experiment._calc_metrics(boxes, truth))
    assert success_curve([Outcome.of(rows, sequence)]) == pytest.approx(success)
    assert precision_curve([Outcome.of(rows, sequence)]) == pytest.approx(precision)


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    report.write_csv({"=1+1": {"auc": 0.5}}, "sequence", tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "sequence,auc\n'=1+1,0.500\n"


ON, OFF = Box(0, 0, 10, 10), Box(50, 50, 10, 10)
LETTERS = {
    "R": Estimate(State.TRACKING, ON),
    "W": Estimate(State.TRACKING, OFF),
    "u": Estimate(State.UNCERTAIN, ON),
    "-": Estimate(State.LOST),
}


def scored(letters, marks=()):
    sequence = labelled([ON] * len(letters), marks, fps=3.0)
    return summarise([Outcome.of([Result(LETTERS[letter], 1.0) for letter in letters], sequence)])


@pytest.mark.parametrize(
    ("letters", "switches"), [("RWWRWW", 0), ("RWWW", 1), ("RW-uW--WR", 1), ("WWWRWWW", 1), ("R----", 0), ("---", 0)]
)
def test_a_switch_is_a_second_of_wrong_frames_with_no_right_one_between(letters, switches):
    assert scored(letters)["switches"] == switches


def test_a_hidden_target_is_not_missed_and_tracking_its_box_is_not_wrong():
    figures = scored("Ru-RW", [0, 0, Mark.HIDDEN, Mark.HIDDEN, Mark.HIDDEN])
    assert [figures[name] for name in ("kept", "wrong", "miss", "drops")] == pytest.approx([1 / 2, 1 / 3, 0, 1])


def test_repeats_give_a_mean_and_a_spread():
    table = report.with_spread([{"a": {"sequences": 2, "auc": auc}} for auc in (0.5, 0.6, 0.7, np.nan)])
    assert (table["a"]["auc"], table["a, sd"]["auc"], table["a"]["sequences"]) == pytest.approx((0.6, 0.1, 2))


@pytest.fixture(scope="module", params=["video", "images"])
def square(request, tmp_path_factory):
    """A red square that moves a pixel a frame, for 13 s."""
    folder = tmp_path_factory.mktemp("square")
    with VideoWriter(folder / "v.mp4", 5) as video:
        for number in range(65):
            image = np.full((64, 96, 3), 30, np.uint8)
            image[10:26, number : number + 16] = 0, 90, 255
            video.write(image) if request.param == "video" else cv2.imwrite(str(folder / f"{number}.png"), image)
    (folder / "groundtruth_rect.txt").write_text("".join(f"{n + 1},11,16,16\n" for n in range(65)))
    (folder / "index.csv").write_text(f"name,fps\n{folder.name},5\n")
    return find_sequences(folder)[0]


@pytest.mark.parametrize(
    ("variant", "frames", "first_x"),
    [
        ("grey", 65, 0),
        ("mirrored", 65, 80),
        ("reversed", 65, 64),
        ("half-size", 65, 0),
        ("every-third", 22, 0),
        ("later", 43, 22),
        ("later+reversed+every-third+mirrored+half-size", 15, 8),
    ],
)
def test_the_labels_of_a_variant_fit_its_frames(square, variant, frames, first_x):
    (sequence,) = variants.transformed([square], variant)
    assert (len(sequence), sequence.first_box.x, sequence.video) == (frames, first_x, square.name)
    assert sequence.fps == pytest.approx(5 / 3 if "third" in variant else 5)
    for frame, (x, y, w, h) in zip(sequence.frames(), sequence.truth, strict=True):
        moments = cv2.moments(cv2.subtract(cv2.cvtColor(frame.pixels, cv2.COLOR_BGR2GRAY), 40))
        centre = moments["m10"] / moments["m00"] + 0.5, moments["m01"] / moments["m00"] + 0.5
        assert centre == pytest.approx((x + w / 2, y + h / 2), abs=0.25)
        assert (frame.pixels[..., 0] == frame.pixels[..., 2]).all() == (variant == "grey")


def test_looking_away_is_black_for_three_seconds_and_scores_the_next_five(square):
    trial = variants.looking_away(square)
    assert [number for number, frame in enumerate(trial.frames()) if not frame.pixels.any()] == list(range(20, 35))
    outcome = Outcome.of(results([None] * 35 + trial.truth[35:].tolist()), trial)
    assert (len(outcome.visible), summarise([outcome])["kept"]) == (25, 1)
    assert variants.looking_away(square.cut(slice(44))) is None


def test_jitter_is_seeded_small_and_leaves_the_labels(square):
    boxes = [variants.jittered(square, seed).first_box for seed in (1, 1, 2)]
    assert square.first_box != boxes[0] == boxes[1] != boxes[2]
    assert all(abs(box.x) <= 1 and abs(box.bottom - 26) <= 1 for box in boxes)
    assert (variants.jittered(square, 1).truth == square.truth).all()


def test_a_new_start_is_on_a_clear_view():
    truth = [[0, 0, 20, 20]] * 6 + [[0, 0, 5, 20], NAN]
    assert variants.backwards(labelled(truth, [0] * 5 + [Mark.OBSCURED, 0, 0])).numbers == range(4, -1, -1)


def test_a_peer_is_tracking_above_the_score_that_keeps_nine_tenths_of_its_good_frames(square):
    class Peer:
        """Right for 50 frames with scores from 0.5 up, and then wrong with a score of 0.9."""

        def init(self, image, box):
            self.number = 0

        def update(self, image):
            self.number += 1
            return True, square.truth[self.number] + [0, 30 * (self.number >= 50), 0, 0]

        def getTrackingScore(self):
            return min(0.5 + self.number / 100, 0.9)

    figures = summarise(peers.compare([], [square], {"peer": Peer})["peer"])
    assert [figures[name] for name in ("kept", "wrong", "switches")] == pytest.approx([45 / 65, 15 / 60, 1])


def test_a_killed_worker_is_an_error():
    with pytest.raises(InputError, match="killed"):
        list(in_parallel(signal.raise_signal, [signal.SIGKILL, signal.SIGCONT], 2))
