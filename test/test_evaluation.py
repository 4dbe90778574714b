import shutil

import numpy as np
import pytest
from footage import write_sequence

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.evaluation import report
from ptav_ros.evaluation.annotations import read_boxes
from ptav_ros.evaluation.datasets import find_sequences
from ptav_ros.evaluation.metrics import Outcome, precision_curve, success_curve, summarise
from ptav_ros.loop.messages import Estimate, State
from ptav_ros.media.results import Result

NAN = [np.nan] * 4


def results(boxes):
    return [
        Result(Estimate(State.TRACKING, Box(*box), 1.0) if box is not None else Estimate(State.LOST), 1.0)
        for box in boxes
    ]


def test_the_metrics_by_hand():
    box = [0, 0, 30, 10]
    outcome = Outcome.of(results([box, [10, 0, 30, 10], None, box, None]), np.array([box, box, box, NAN, NAN]))
    expected = {
        "auc": 30 / 63,
        "precision": 2 / 3,
        "success": 1 / 3,
        "centre_error": 5,
        "miss": 1 / 3,
        "ghost": 0.5,
        "held": 1,
        "ms": 1,
    }
    assert summarise([outcome]) == pytest.approx(expected)


def test_got10k_reads_our_results_and_scores_them_as_we_do(tmp_path):
    got10k = pytest.importorskip("got10k.experiments", reason="the reference toolkit")
    write_sequence(tmp_path / "Seq", 30)
    (sequence,) = find_sequences(tmp_path)
    rows = results(sequence.truth + np.random.default_rng(0).integers(-15, 15, (30, 4)) + 0.25)
    report.write_for_toolkits(sequence, rows, tmp_path / "out")
    experiment = object.__new__(got10k.ExperimentOTB)  # Its constructor downloads the dataset.
    experiment.nbins_iou, experiment.nbins_ce = 21, 51
    boxes, truth = (np.loadtxt(tmp_path / name, delimiter=",") for name in ("out/Seq.txt", "Seq/groundtruth_rect.txt"))
    success, precision = experiment._calc_curves(*experiment._calc_metrics(boxes, truth))
    assert success_curve([Outcome.of(rows, sequence.truth)]) == pytest.approx(success)
    assert precision_curve([Outcome.of(rows, sequence.truth)]) == pytest.approx(precision)


@pytest.mark.parametrize(
    "content",
    [
        "2,3,10,20\nNaN,NaN,NaN,NaN\n",
        "\ufeff2\t3\t10\t20\r\n\r\nnan\tnan\tnan\tnan\r\n\r\n",
        "2 3  10 20 \n0 0 0 0",
        '"2";"3";"10";"20";\n;;;\n0;0;0;0',
        "2,3,12,3,12,23,2,23\n0\n",
        "m2,3,10,20,5,100,95\nm0,0,0,0,0",
    ],
)
def test_annotations_are_read_as_they_are_saved(tmp_path, content):
    (tmp_path / "gt.txt").write_bytes(content.encode())
    np.testing.assert_array_equal(read_boxes(tmp_path / "gt.txt", origin=1), [[1, 2, 10, 20], NAN])


@pytest.mark.parametrize("line", ["1,2,3", "x,y,w,h", "1,5;2,5;10,0;20,0", "1,5\t2,5\t10,0\t20,0", "1,2,inf,4"])
def test_a_bad_annotation_is_refused_with_its_line(tmp_path, line):
    (tmp_path / "gt.txt").write_text(f"1,2,3,4\n{line}\n")
    with pytest.raises(InputError, match="line 2"):
        read_boxes(tmp_path / "gt.txt", origin=1)


def test_frames_are_in_numeric_order_and_a_wrong_count_names_both(tmp_path):
    lines = write_sequence(tmp_path / "Seq", names="{}.JPG")
    assert [path.stem for path in find_sequences(tmp_path)[0].footage] == [str(n) for n in range(1, 13)]
    (tmp_path / "Seq/groundtruth_rect.txt").write_text("\n".join(lines[:-2]))
    with pytest.raises(InputError, match="12 frames but 10 lines"):
        find_sequences(tmp_path)


def spans(sequences):
    return {s.name: (int(s.footage[0].stem), len(s.footage), s.attributes) for s in sequences}


def test_otb_has_frame_ranges_and_several_targets(tmp_path):
    lines = write_sequence(tmp_path / "David", first=295)
    (tmp_path / "David/groundtruth_rect.txt").write_text("\n".join(lines[5:]))
    (tmp_path / "David/attrs.txt").write_text("IV, SV")
    for name, first in (("Jogging", "\n".join(lines)), ("Human4", "")):
        write_sequence(tmp_path / name)
        (tmp_path / name / "groundtruth_rect.txt").rename(tmp_path / name / "groundtruth_rect.2.txt")
        (tmp_path / name / "groundtruth_rect.1.txt").write_text(first)
    whole = 1, 12, ()
    assert spans(find_sequences(tmp_path)) == {
        "David": (300, 7, ("IV", "SV")),
        "Human4": whole,
        "Jogging.1": whole,
        "Jogging.2": whole,
    }


def test_tc128_has_a_file_of_frames(tmp_path):
    lines = write_sequence(tmp_path / "Ball")
    (tmp_path / "Ball/groundtruth_rect.txt").unlink()
    for suffix, text in (("gt", "\n".join(lines[2:9])), ("frames", "3,9"), ("att", "OCC\nFM\n")):
        (tmp_path / f"Ball/Ball_{suffix}.txt").write_text(text)
    assert spans(find_sequences(tmp_path)) == {"Ball": (3, 7, ("OCC", "FM"))}


def test_uav_cuts_several_sequences_from_one_video(tmp_path):
    lines = write_sequence(tmp_path / "made", names="{:06}.jpg")
    shutil.move(tmp_path / "made/img", tmp_path / "data_seq/UAV123/bird1")
    cuts = {"UAV123/bird1_1": (1, 5), "UAV123/bird1_2": (8, 12), "UAV20L/bird1": (1, 12)}
    (tmp_path / "anno/UAV123/att").mkdir(parents=True)
    (tmp_path / "anno/UAV20L").mkdir()
    (tmp_path / "anno/UAV123/att/bird1_2.txt").write_text("1,0,0,0,1,0,0,0,0,0,0,0")
    entries = []
    for name, (first, last) in cuts.items():
        (tmp_path / f"anno/{name}.txt").write_text("\n".join(lines[first - 1 : last]))
        entries.append(f"struct('name','{name[7:]}','path','.\\bird1\\','startFrame',{first},'endFrame',{last},'nz',6)")
    (tmp_path / "configSeqs.m").write_text(",...\n".join(entries))
    assert spans(find_sequences(tmp_path)) == {"bird1_1": (1, 5, ()), "bird1_2": (8, 5, ("SV", "FOC"))}
    assert spans(find_sequences(tmp_path / "anno/UAV20L")) == {"bird1": (1, 12, ())}


def test_vot_counts_pixels_from_zero_and_has_tags(tmp_path):
    write_sequence(tmp_path / "bag", 2)
    (tmp_path / "bag/img").rename(tmp_path / "bag/color")
    (tmp_path / "bag/groundtruth_rect.txt").unlink()
    for name, text in (
        ("groundtruth.txt", "5,0,10,5,5,10,0,5\nnan,nan,nan,nan"),
        ("occlusion.tag", "0\n1"),
        ("size.tag", "0\n0"),
    ):
        (tmp_path / "bag" / name).write_text(text)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.first_box, sequence.attributes) == ((0, 0, 10, 10), ("occlusion",))


def test_a_name_stays_text_in_a_spreadsheet(tmp_path):
    report.write_csv({"=1+1": {"auc": 0.5}}, "sequence", tmp_path / "t.csv")
    assert (tmp_path / "t.csv").read_text() == "sequence,auc\n'=1+1,0.500\n"
