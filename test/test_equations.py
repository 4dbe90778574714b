"""The papers' equations against values worked by hand."""

import math

import numpy as np
import pytest
from footage import drifting, patch_at

from ptav_ros.box import Box
from ptav_ros.frame import Frame
from ptav_ros.pacing.ensemble import Ensemble, backward, paced
from ptav_ros.pacing.robustness import appearance_similarity, geometric_similarity, is_cyclic, robustness
from ptav_ros.pacing.selecting import run_paced
from ptav_ros.trackers.classic.kcf import Kcf
from ptav_ros.trackers.classic.staple import merge
from ptav_ros.verifiers.siamese.pool import Template, TemplatePool, cluster, combine, weights


def template(embedding, hog=0.0):
    return Template(np.array(embedding, float), np.array([hog, 0.0]))


def test_ptav_1_merges_the_two_responses():
    assert merge(np.ones((1, 2)), np.array([[0.0, 0.5]]))[0] == pytest.approx([0.7, 0.85])


def test_ptav_2_is_the_contrastive_loss():
    torch = pytest.importorskip("torch")
    from ptav_ros.verifiers.siamese.training import contrastive_loss

    a, b = torch.tensor([1.0, 0.0]), torch.tensor([[0.8, 0.6], [0.8, 0.6], [0.0, 1.0]])  # D² = 0.4, 0.4 and 2
    assert contrastive_loss(a, b, torch.tensor([1.0, 0.0, 0.0])).tolist() == pytest.approx([0.2, 0.3, 0.0])


def test_ptav_3_is_the_score_with_an_empty_pool():
    assert TemplatePool(np.array([0.6, 0.8]), 5, 10).score(np.array([1.0, 0.0])) == pytest.approx(0.6)


def test_ptav_4_weighs_the_first_template_and_each_clusters_mean():
    clusters = [[template([0, 1]), template([1, 0])], [template([0, 1])]]
    assert combine(np.array([1.0, 0.0]), clusters) @ [0.6, 0.8] == pytest.approx(
        0.39099 * 0.6 + 0.30450 * (0.7 + 0.8), abs=1e-4
    )


@pytest.mark.parametrize(("clusters", "expected"), [(1, (0.5, 0.5)), (2, (0.39099, 0.30450)), (10, (0.13557, 0.08644))])
def test_ptav_5_and_6_give_the_weights(clusters, expected):
    assert weights(clusters) == pytest.approx(expected, abs=1e-5)


def test_ptav_7_clusters_on_hog():
    groups = cluster([template([i], hog) for i, hog in enumerate([0, 9, 0.1, 9.1, 0.2, 9.2])], 2)
    assert [[member.embedding[0] for member in group] for group in groups] == [[0, 2, 4], [1, 3, 5]]


def test_the_pool_takes_templates_l_at_a_time_and_drops_the_oldest():
    pool, sizes = TemplatePool(np.array([0.0]), cluster_size=2, max_clusters=2), []
    for i in range(6):
        pool.add(template([i], i))
        sizes.append(len(pool.templates))
    assert sizes == [0, 2, 2, 4, 4, 4]
    assert [member.embedding[0] for member in pool.templates] == [2, 3, 4, 5]


def test_a_pool_with_no_clusters_is_a_fixed_template():
    pool = TemplatePool(np.array([1.0]), cluster_size=1, max_clusters=0)
    pool.add(template([5]))
    assert pool.vector == [1.0]


def test_roi_pooling_averages_each_bin():
    torch = pytest.importorskip("torch")
    from ptav_ros.networks.roi import roi_embed

    features = torch.zeros(6, 6, 2)
    features[:, :3, 0] = features[:, 3:, 1] = 1
    whole, left = roi_embed(features, Box(100, 100, 60, 60), [Box(100, 100, 60, 60), Box(100, 100, 30, 30)]).view(
        2, 3, 3, 2
    )
    assert 3 * whole[0].numpy() == pytest.approx(np.array([[1, 0], [0.5**0.5] * 2, [0, 1]]), abs=1e-6)
    assert 3 * left[..., 0].numpy() == pytest.approx(1)


def test_pacing_4_is_geometric_similarity():
    assert geometric_similarity(Box(0, 0, 10, 10), Box(10, 20, 10, 10)) == pytest.approx(math.exp(-1))


def test_pacing_5_is_appearance_similarity():
    """On 2 x 2 pixels the mask is exp(-3.2 · (1/16 + 1/16)) everywhere."""
    expected = math.exp(-12 * (30 * math.exp(-0.4)) ** 2 / (4 * 2 * 2 * 900))
    assert appearance_similarity(np.full((2, 2, 3), 30.0), np.zeros((2, 2, 3))) == pytest.approx(expected)


def test_pacing_6_weighs_a_cyclic_trajectory_a_million_times():
    here, away = Box(0, 0, 10, 10), Box(10, 20, 10, 10)
    forward, once, twice = [here] * 6, [away] + [here] * 5, [away] * 2 + [here] * 4
    assert (is_cyclic(forward, once), is_cyclic(forward, twice)) == (True, False)
    assert robustness(forward, once, [0.5] * 6) == pytest.approx(1e6 * 0.5 * (5 + math.exp(-1)))
    assert robustness(forward, twice, [0.5] * 6) == pytest.approx(0.5 * (4 + 2 * math.exp(-1)))


def test_snapshots_give_what_separate_paced_trackers_would():
    (frames, truth), tracker = drifting(13), Kcf()
    start = tracker.start(frames[0], truth[0])
    trajectories = paced(tracker, start, frames[1:], 4)
    assert len(trajectories) == 3
    for i, trajectory in enumerate(trajectories, 1):
        state, boxes = start, []
        for number, frame in enumerate(frames[1:]):
            state = tracker.locate(state, frame)
            state = tracker.learn(state, frame) if number < 4 * i else state
            boxes.append(state.box)
        assert trajectory.boxes == boxes


def test_tracking_backwards_returns_to_the_start():
    frames, truth = drifting(20)
    boxes = backward(Kcf(), frames, truth[-1])
    assert boxes[-1] == truth[-1]
    assert boxes[0].iou(truth[0]) > 0.8


@pytest.mark.parametrize("features", ["hog", "intensity", "lab", "binary"])
def test_each_of_mtms_features_tracks_through_a_ragged_last_window(features):
    frames, truth = drifting(16)
    rows = list(run_paced(Ensemble([Kcf(), Kcf((features,), scaled=True)], 2, 3), frames, truth[0]))
    alone = list(run_paced(Ensemble([Kcf((features,))], 2, 3), frames, truth[0]))
    assert len(rows) == 16
    assert min(rows[-1].estimate.box.iou(truth[-1]), alone[-1].estimate.box.iou(truth[-1])) > 0.6


def test_pacing_keeps_the_model_from_before_an_occlusion():
    box, tracker = Box(140, 100, 40, 48), Kcf()
    seen, hidden = Frame(patch_at(140, 100)), Frame(patch_at(None, None))
    ensemble = Ensemble([tracker], 4, 5)
    ensemble.start(seen, box)
    choice = ensemble.advance([seen] * 5 + [hidden] * 10 + [seen] * 5)
    assert choice.cyclic
    assert choice.trajectory.state.box.iou(box) > 0.8
