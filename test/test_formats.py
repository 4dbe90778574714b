"""What users have stored must open in every later release. Never edit these fixtures: add new ones."""

import numpy as np
import pytest

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.loop.messages import Role, State
from ptav_ros.loop.saved import load_target, save_target
from ptav_ros.media.results import read_results, write_results

RESULTS_1 = """frame,x,y,width,height,confidence,state,ms
0,1.00,2.50,30.00,40.00,1.0000,TRACKING,0.500
1,2.00,2.50,30.00,40.00,0.4000,UNCERTAIN,0.600
2,,,,,0.0000,LOST,0.700
"""
TARGET_1 = {
    "version": 1,
    "id": 7,
    "boxes": np.array([[10.0, 10, 20, 20], [0, 0, 320, 240], [-20, -20, 80, 80], [-100, -100, 240, 240]]),
    "near": np.full((80, 80, 3), 5, np.uint8),
    "wide": np.full((240, 240, 3), 6, np.uint8),
}
TARGET_2 = TARGET_1 | {
    "version": 2,
    "slots": np.array([[0, 2], [9, 3]], np.uint32),
    "lessons": np.frombuffer(b"abcde", np.uint8),
}


def test_version_1_of_result_files(tmp_path):
    (tmp_path / "old.csv").write_text(RESULTS_1)
    results = read_results(tmp_path / "old.csv")
    assert results[0] == ((State.TRACKING, Box(1, 2.5, 30, 40), 1.0), 0.5)
    write_results(tmp_path / "new.csv", results)
    assert (tmp_path / "new.csv").read_text() == RESULTS_1


def test_version_1_of_saved_targets(tmp_path):
    np.savez(tmp_path / "old.npz", **TARGET_1)
    save_target(tmp_path / "new.npz", load_target(tmp_path / "old.npz"))
    target = load_target(tmp_path / "new.npz")
    assert (target.target_id, target.box, target.windows[Role.SURROUNDINGS].region.w) == (7, (10, 10, 20, 20), 240)
    assert (target.windows[Role.CLOSE_UP].pixels == 5).all()


def test_version_2_of_saved_targets(tmp_path):
    np.savez(tmp_path / "old.npz", **TARGET_2)
    save_target(tmp_path / "new.npz", load_target(tmp_path / "old.npz"))
    assert load_target(tmp_path / "new.npz").lessons == ((0, b"ab"), (9, b"cde"))


@pytest.mark.parametrize(("change", "cause"), [({"version": 3}, "newer"), ({"near": np.array([{}])}, "pickle")])
def test_a_saved_target_that_cannot_be_read_says_why(tmp_path, change, cause):
    np.savez(tmp_path / "t.npz", **TARGET_1 | change)
    with pytest.raises(InputError, match=cause):
        load_target(tmp_path / "t.npz")


def test_a_saved_target_with_a_flipped_bit_is_refused_unless_the_bit_means_nothing(tmp_path):
    small = {"near": np.full((4, 4, 3), 5, np.uint8), "wide": np.full((40, 40, 3), 6, np.uint8)}
    np.savez(tmp_path / "t.npz", **TARGET_1 | small)
    good, expected = (tmp_path / "t.npz").read_bytes(), load_target(tmp_path / "t.npz")
    places = [*range(1400), *range(len(good) - 400, len(good))]  # All but the middle of the last picture.
    bits = np.random.default_rng(0).choice([8 * place + bit for place in places for bit in range(8)], 1200, False)
    refused = 0
    for bit in bits:
        damaged = bytearray(good)
        damaged[bit // 8] ^= 1 << bit % 8
        (tmp_path / "t.npz").write_bytes(damaged)
        try:
            target = load_target(tmp_path / "t.npz")
        except InputError:
            refused += 1
            continue
        assert (target.target_id, target.box, target.bounds) == (expected.target_id, expected.box, expected.bounds)
        for window, original in zip(target.windows.values(), expected.windows.values(), strict=True):
            assert window.region == original.region
            np.testing.assert_array_equal(window.pixels, original.pixels)
    assert refused > 800
