from hypothesis import given
from hypothesis import strategies as st

from ptav_ros.ros.drops import Drops


@given(st.sets(st.integers(1, 200), min_size=1), st.randoms(use_true_random=False))
def test_numbered_frames_are_counted_exactly_whatever_their_stamps(arrived, random):
    drops = Drops()
    for number in 2 * sorted(arrived):  # The second time round is a driver that has restarted.
        drops.note(random.randrange(10**10), number)
    assert drops.count == 2 * (max(arrived) - min(arrived) + 1 - len(arrived))


@given(st.sets(st.integers(4, 30).map(lambda n: 3 * n)))
def test_without_numbers_gaps_in_steady_stamps_are_counted_and_a_pause_is_not(lost):
    drops = Drops()
    for number in [*range(1, 100), *range(500, 520)]:
        if number not in lost:
            drops.note(number * 33_333_333, None)
    assert drops.count == len(lost)
