"""The tracker, the verifier and whichever optional nodes the arguments ask for."""

import sys
import tempfile
from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction, RegisterEventHandler, Shutdown
from launch.event_handlers import OnProcessExit, OnShutdown
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from ptav_ros.ros.graph import ARGUMENTS, RESPAWN_DELAY, plan
from ptav_ros.ros.process import BAD_INPUT
from ptav_ros.settings import SETTINGS, split_assignments

NOT_GIVEN = ""


def start(context: LaunchContext) -> list:
    given = {name: value for name in (*ARGUMENTS, *SETTINGS) if (value := context.launch_configurations[name])}
    if any(Path(word).name == Path(__file__).name for word in sys.argv):
        # Not included by another launch file, so every argument is meant for us, a misspelt one too.
        given |= split_assignments(context.argv)
    folder = tempfile.TemporaryDirectory(prefix="ptav_")
    graph = plan(given, Path(folder.name))
    actions = [RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup()))]
    for name in graph.nodes:
        node = Node(
            package="ptav_ros",
            executable=name,
            namespace=graph.namespace if graph.namespace != "/" else None,
            parameters=[str(graph.params_file)],
            additional_env=graph.environment,
            output="screen",
            respawn=name != "source",
            respawn_delay=RESPAWN_DELAY,
        )

        def on_exit(event, context, name=name):
            ended = name == "source" or event.returncode == BAD_INPUT
            return Shutdown(reason=f"the {name} node ended") if ended and not context.is_shutdown else None

        actions += [node, RegisterEventHandler(OnProcessExit(target_action=node, on_exit=on_exit))]
    return actions


def generate_launch_description() -> LaunchDescription:
    # An argument that is not given stays empty, so that it does not override `params_file`.
    descriptions = ARGUMENTS | {name: setting.help for name, setting in SETTINGS.items()}
    arguments = [
        DeclareLaunchArgument(name, default_value=NOT_GIVEN, description=text) for name, text in descriptions.items()
    ]
    return LaunchDescription([*arguments, OpaqueFunction(function=start)])
