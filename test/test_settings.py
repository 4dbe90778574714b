import re

import pytest

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.ros.dds import share_folder
from ptav_ros.ros.graph import plan
from ptav_ros.settings import SETTINGS, make_config, split_assignments

CLEAN = "/**:\n  ros__parameters:\n    tracker: kcf\n    box: 1,2,30,40\n    loop:\n      lost_after: 2.0\n"
EXPECTED = make_config({"tracker": "kcf", "box": "1,2,30,40", "loop.lost_after": 2.0})


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        b"Tracker: KCF\nBOX: [1, 2, 30, 40]\nloop.lost-after: 2\n",
        b"tracker:\n  ros__parameters: {tracker: kcf, box: '1 2 30 40'}\n"
        b"/robot/verifier:\n  ros__parameters: {loop.lost_after: '2'}",
    ],
)
def test_a_parameter_file_is_read_as_people_save_it(tmp_path, content):
    (tmp_path / "p.yaml").write_bytes(content)
    assert make_config({}, tmp_path / "p.yaml") == EXPECTED


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("trakcer: kcf", "Did you mean tracker.*image_topic"),
        ("tracker: csrt", "agile, staple"),
        ("loop: {history: 2.5}", "whole number from 2 to 3000"),
        ("loop: {history: 1e9}", "whole number from 2 to 3000"),
        ("loop: {lost_after: '1,5'}", "a number from"),
        ("follower: {max_speed: .nan}", "a number from"),
        ("follow: maybe", "true or false"),
        ("tracker: kcf\ntracker: ct", "twice"),
        ("loop:\n\thistory: 5", "line 2"),
        ("just words", "name: value"),
        ("a: &a {b: *a}", "recursion"),
        ("#" * (2**20 + 1), "1 MiB"),
    ],
    ids=lambda text: text[:20],
)
def test_a_bad_parameter_file_is_refused_with_its_cause(tmp_path, content, cause):
    (tmp_path / "p.yaml").write_text(content)
    with pytest.raises(InputError, match=re.compile(f"p.yaml.*{cause}", re.DOTALL)):
        make_config({}, tmp_path / "p.yaml")


def test_arguments_override_the_file_and_topics_keep_their_case():
    config = make_config(
        split_assignments(["Tracker:=CT", "image_topic:=/Cam/image"]), share_folder() / "config/paper.yaml"
    )
    assert (config.tracker, config.verifier, config.image_topic) == ("ct", "siamese", "/Cam/image")


def test_every_default_is_valid():
    assert make_config({name: setting.default for name, setting in SETTINGS.items()}) == Config()


@pytest.mark.parametrize(
    ("arguments", "nodes"),
    [
        ({}, "tracker verifier"),
        ({"verifier": "none", "pacing": "mts"}, "tracker selector"),
        ({"follow": "True", "side": "robot"}, "tracker localizer follower"),
        ({"follow": "True", "side": "station"}, "verifier"),
    ],
)
def test_the_arguments_choose_the_nodes(tmp_path, arguments, nodes):
    graph = plan(arguments, tmp_path)
    assert graph.nodes == nodes.split()
    assert make_config({}, graph.params_file) == make_config(arguments)


@pytest.mark.parametrize(
    "arguments",
    [{"namespace": "2 robots"}, {"image_topic": "a b"}, {"source": "missing.mp4"}, {"localizer.range": "ground"}],
)
def test_a_launch_is_refused_before_any_node_starts(tmp_path, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        plan(arguments, tmp_path)
