import re
from xml.etree import ElementTree

import cv2
import pytest
from footage import patch_at

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.ros.dds import profile_variable, share_folder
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


SHARED = """
/**: {ros__parameters: {use_sim_time: true, robot_radius: 0.3, loop: {lost_after: 3}}}
amcl: {ros__parameters: {tracker: particles, use_sim_time: false, sources: [{a: 1}]}}
local_costmap: {local_costmap: {ros__parameters: {width: 3}}}
/front/tracker: {ros__parameters: {tracker: kcf, loop.lost_after: 1}}
rear: {tracker: {ros__parameters: {tracker: staple, qos_overrides./tf.publisher.depth: 5}}}
/rear/follower: {ros__parameters: {follower.distance: 5}}
/side/tracker: {ros__parameters: {trakcer: ct}}
"""


@pytest.mark.parametrize(
    ("namespace", "values"),
    [
        ("/front", {"tracker": "kcf", "loop.lost_after": 1}),
        ("/rear", {"tracker": "staple", "loop.lost_after": 3, "follower.distance": 5}),
        ("/", {"loop.lost_after": 3}),
    ],
)
def test_a_shared_file_gives_each_namespace_its_own_values(tmp_path, namespace, values):
    (tmp_path / "p.yaml").write_text(SHARED)
    assert make_config({}, tmp_path / "p.yaml", namespace) == make_config({"use_sim_time": True, **values})


@pytest.mark.parametrize(
    "more",
    [
        "",
        "/**/follower: {ros__parameters: {max_speed: 1}}",
        "/side/**: {ros__parameters: {follower: {speed: 1}}}",
        "/**: {ros__parameters: {image_topc: a}}",
    ],
)
def test_a_misspelt_name_of_ours_is_refused_in_a_shared_file(tmp_path, more):
    (tmp_path / "p.yaml").write_text(SHARED.replace("trakcer", "tracker") + more if more else SHARED)
    with pytest.raises(InputError, match="there is no parameter"):
        make_config({}, tmp_path / "p.yaml", "/side")


def test_two_namespaces_stay_apart_even_where_they_do_not_disagree(tmp_path):
    (tmp_path / "p.yaml").write_text(
        "/front/tracker: {ros__parameters: {tracker: kcf}}\n/rear/tracker: {ros__parameters: {image_topic: back}}"
    )
    assert make_config({}, tmp_path / "p.yaml", "/front") == make_config({"tracker": "kcf"})


@pytest.mark.parametrize("section", ["/robot/tracker", "my_ptav", "/tracker"])
def test_a_file_of_only_our_values_counts_under_any_name(tmp_path, section, caplog):
    (tmp_path / "p.yaml").write_text(CLEAN.replace("/**", section))
    assert make_config({}, tmp_path / "p.yaml", "/elsewhere") == EXPECTED
    assert section in caplog.text


def test_only_nodes_with_camera_images_get_shared_memory_and_it_fits_in_64_mb(tmp_path):
    cv2.imwrite(str(tmp_path / "1.png"), patch_at(0, 0))
    graph = plan({"follow": "true", "pacing": "mts", "bridge": "true", "source": str(tmp_path)}, tmp_path)
    sizes = {}
    for node, environment in graph.environments.items():
        profile = ElementTree.parse(environment[profile_variable()])
        if "memory" in [item.text for item in profile.iterfind(".//{*}userTransports/*")]:
            sizes[node] = int(profile.findtext(".//{*}segment_size"))
    assert set(sizes) == {"source", "tracker", "selector"}
    assert sum(sizes.values()) < 48e6


def test_a_users_own_dds_profile_is_left_alone(tmp_path, monkeypatch):
    monkeypatch.setenv(profile_variable(), "mine.xml")
    assert not any(profile_variable() in environment for environment in plan({}, tmp_path).environments.values())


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
        ({"page": "true"}, "tracker verifier page"),
        ({"follow": "True", "side": "robot"}, "tracker localizer follower"),
        ({"follow": "True", "side": "station"}, "verifier"),
        ({"shared_verifier": "/front/verifier"}, "tracker"),
    ],
)
def test_the_arguments_choose_the_nodes(tmp_path, arguments, nodes):
    graph = plan(arguments, tmp_path)
    assert graph.nodes == nodes.split()
    assert make_config({}, graph.params_file) == make_config(arguments)


@pytest.mark.parametrize(
    "arguments",
    [
        {"namespace": "2 robots"},
        {"image_topic": "a b"},
        {"source": "missing.mp4"},
        {"shared_verifier": "/front"},
    ],
)
def test_a_launch_is_refused_before_any_node_starts(tmp_path, arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        plan(arguments, tmp_path)
