import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.box import Box, check_target, parse_box
from ptav_ros.errors import InputError

IMAGE = Box(0, 0, 320, 240)
boxes = st.builds(Box, st.floats(-500, 500), st.floats(-500, 500), st.floats(1, 500), st.floats(1, 500))


@pytest.mark.parametrize(
    "text", ["1,2,30,40", "1, 2, 30, 40", "[1.0, 2, 30, 40]", "(1 2 30 40)", " 1;2;30;40\n", "1\t2\t3e1\t40"]
)
def test_a_box_is_read_as_people_type_it(text):
    assert parse_box(text) == (1, 2, 30, 40)


@pytest.mark.parametrize("text", ["", "1,2,3", "1,2,3,4,5", "a,b,c,d", "1,,2,3,4", "1,5;2,5;30;40"])
def test_what_is_not_four_numbers_is_refused(text):
    with pytest.raises(InputError, match="four numbers"):
        parse_box(text)


@pytest.mark.parametrize(
    ("box", "reason"),
    [
        (Box(5, 5, 0, 0), "at least 4"),
        (Box(5, 5, -20, 20), "at least 4"),
        (Box(5, 5, 3.9, 20), "at least 4"),
        (Box(math.nan, 5, 20, 20), "finite"),
        (Box(5, 5, math.inf, 20), "finite"),
        (Box(400, 5, 20, 20), "outside"),
        (Box(-122.5, 5, 123, 20), "outside"),
    ],
)
def test_an_impossible_target_is_refused_with_the_reason(box, reason):
    with pytest.raises(InputError, match=reason):
        check_target(box, IMAGE)


def test_overlap_by_hand():
    assert Box(0, 0, 10, 10).iou(Box(5, 0, 10, 10)) == pytest.approx(50 / 150)


@given(boxes, boxes)
def test_overlap_is_symmetric_and_bounded(a, b):
    assert a.iou(b) == pytest.approx(b.iou(a))
    assert 0 <= a.iou(b) <= 1 + 1e-9


@given(boxes, boxes, boxes)
def test_mapping_there_and_back_changes_nothing(box, source, target):
    assert box.mapped(source, target).mapped(target, source) == pytest.approx(box, abs=1e-6)


@given(boxes)
def test_a_confined_box_is_partly_in_view(box):
    assert box.confined(IMAGE).clipped(IMAGE).area >= 4 - 1e-6
