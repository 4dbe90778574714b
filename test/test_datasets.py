import shutil

import numpy as np
import pytest
from footage import write_sequence

from ptav_ros.errors import InputError
from ptav_ros.evaluation.annotations import read_boxes
from ptav_ros.evaluation.datasets import find_sequences

NAN = [np.nan] * 4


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


def test_a_sequence_whose_annotations_are_empty_is_not_passed_over(tmp_path):
    for name in "ab":
        write_sequence(tmp_path / name, 2)
    (tmp_path / "a/groundtruth_rect.txt").write_text("")
    with pytest.raises(InputError, match="is empty"):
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


def write_plain(folder, count, images, files):
    """A sequence with its images in the folder `images`, and these files in place of OTB's."""
    write_sequence(folder, count)
    (folder / "groundtruth_rect.txt").unlink()
    (folder / images).mkdir(exist_ok=True)
    for path in list((folder / "img").iterdir()):
        path.rename(folder / images / path.name)
    if images != "img":
        (folder / "img").rmdir()
    for name, text in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(text)


def test_vot_has_its_own_frame_rate(tmp_path):
    write_plain(tmp_path / "sequences/a", 2, "color", {"groundtruth.txt": "1,1,9,9\n" * 2, "sequence": "a=b\nfps=25\n"})
    assert find_sequences(tmp_path)[0].fps == 25


def test_lasot_has_a_folder_a_class_and_two_kinds_of_absence(tmp_path):
    files = {"groundtruth.txt": "1,1,9,9\n" * 3, "full_occlusion.txt": "0,1,0", "out_of_view.txt": "0,0,1"}
    write_plain(tmp_path / "cat/cat-1", 3, "img", files)
    (sequence,) = find_sequences(tmp_path)
    np.testing.assert_array_equal(sequence.truth, [[0, 0, 9, 9], [0, 0, 9, 9], NAN])
    assert (sequence.visible.tolist(), sequence.fps) == ([True, False, False], 30)


def test_got10k_has_absence_cover_and_a_rate(tmp_path):
    files = {
        "groundtruth.txt": "1,1,9,9\n" * 3,
        "absence.label": "0\n1\n0\n",
        "cover.label": "8\n0\n0\n",
        "meta_info.ini": "[METAINFO]\nanno_fps: 5Hz\nobject_class: cat\n",
    }
    write_plain(tmp_path / "val/GOT-10k_Val_000001", 3, ".", files)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.visible.tolist(), sequence.fps, sequence.attributes) == ([True, False, False], 5, ())


MOT = {
    "seqinfo.ini": "[Sequence]\nimDir=img1\nframeRate=2\nseqLength=6\nimWidth=320\nimHeight=240\n",
    "gt/gt.txt": "".join(f"{n},7,{-4 if n == 3 else 11},21,30,40,1,1,{0.05 if n == 4 else 1}\n" for n in (2, 3, 4, 6))
    + "".join(f"{n},8,101,21,30,40,0,3,1\n" for n in range(1, 7)),
}
TARGETS = "name,video,track_id,first_frame,last_frame,fps\nwalker,street,7,2,5,4\ncar,street,8,1,6,\n"


def test_a_motchallenge_folder_gives_a_sequence_a_pedestrian(tmp_path):
    write_plain(tmp_path / "train/street", 6, "img1", MOT)
    (sequence,) = find_sequences(tmp_path)
    assert (sequence.name, sequence.video, sequence.fps, sequence.numbers) == ("street_id7", "street", 2, range(1, 6))
    whole = [10, 20, 30, 40]
    np.testing.assert_array_equal(sequence.truth, [whole, [0, 20, 25, 40], whole, NAN, whole])
    assert sequence.visible.tolist() == [True, True, False, False, True]
    assert len(list(sequence.frames())) == 5


def test_the_last_columns_of_mot15_are_not_a_class_and_a_visibility(tmp_path):
    lines = "".join(f"{n},7,11,21,30,40,1,-4.1,-7.3,0\n" for n in range(1, 7))
    write_plain(tmp_path / "street", 6, "img1", MOT | {"gt/gt.txt": lines})
    assert find_sequences(tmp_path)[0].visible.all()


@pytest.mark.parametrize(
    "text", [TARGETS, "\ufeffTargets\r\n\r\n" + TARGETS.replace(",", ";").replace("\n", "\r\n").replace("k_id", "k ID")]
)
def test_a_list_of_targets_chooses_the_sequences(tmp_path, text):
    write_plain(tmp_path / "street", 6, "img1", MOT)
    (tmp_path / "targets.csv").write_bytes(text.encode())
    for found in (find_sequences(tmp_path), find_sequences(tmp_path / "street"), find_sequences(tmp_path, ["street"])):
        assert [(s.name, s.video, len(s), s.fps) for s in found] == [
            ("walker", "street", 4, 4),
            ("car", "street", 6, 2),
        ]


@pytest.mark.parametrize(
    ("name", "old", "new", "cause"),
    [
        ("targets.csv", ",7,", ",9,", "no id 9"),
        ("targets.csv", ",5,", ",50,", "1 to 6"),
        ("targets.csv", ",7,2,", ",7,1,", "no box on its first frame"),
        ("targets.csv", "car,", "walker,", "two different rows"),
        ("targets.csv", "car,", "../car,", "cannot hold a /"),
        ("targets.csv", TARGETS.split("\n", 1)[1], "", "lists no targets"),
        ("street/gt/gt.txt", "3,7,", "2,7,", "two boxes for id 7 on frame 2"),
        ("street/gt/gt.txt", "0.05", "0,05", "line 3"),
        ("street/seqinfo.ini", "frameRate=2", "", "frameRate"),
        ("street/seqinfo.ini", "=6", "=7", "6 frames"),
    ],
)
def test_a_mistake_in_a_crowds_files_is_named(tmp_path, name, old, new, cause):
    write_plain(tmp_path / "street", 6, "img1", MOT)
    (tmp_path / "targets.csv").write_text(TARGETS)
    (tmp_path / name).write_text((tmp_path / name).read_text().replace(old, new))
    with pytest.raises(InputError, match=cause):
        find_sequences(tmp_path)


def test_the_parts_and_targets_of_one_video_know_it(tmp_path):
    for name in ("group2_1", "group2_3", "Jogging-2", "car14", "other"):
        write_sequence(tmp_path / name, 2)
    (tmp_path / "index.csv").write_text("name,video\nother,car14\n")
    assert [s.video for s in find_sequences(tmp_path)] == ["car14", "group2", "group2", "Jogging", "car14"]
