"""The tracker, the verifier and whichever optional nodes the arguments ask for.

Included in another launch file, it takes only the arguments that the include passes, leaves the other file's arguments
as they were, and stops only its own nodes.
"""

import inspect
import tempfile
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    EmitEvent,
    IncludeLaunchDescription,
    LogInfo,
    OpaqueFunction,
    RegisterEventHandler,
)
from launch.event_handlers import OnProcessExit, OnShutdown
from launch.events import matches_action
from launch.events.process import ShutdownProcess
from launch.utilities import normalize_to_list_of_substitutions, perform_substitutions
from launch_ros.actions import Node

from launch import LaunchContext, LaunchDescription
from ptav_ros.ros.graph import ARGUMENTS, RESPAWN_DELAY, Graph, ends_launch, plan
from ptav_ros.settings import SETTINGS

DESCRIPTIONS = ARGUMENTS | {name: setting.help for name, setting in SETTINGS.items()}
#: Arguments that `launch` itself reads.
LAUNCH_OWN = {"launch-prefix", "launch-prefix-filter", "emulate_tty", "sigterm_timeout", "sigkill_timeout"}


def include_in_progress() -> tuple[set[str], dict[str, object]]:
    """The names that the include which is loading this file passes, and the arguments as they are before it sets them.

    An include puts its arguments among its parent's, and `launch` has no call that tells them apart afterwards. So the
    action is taken from the call stack.
    """
    for caller in inspect.stack(context=0):
        action, context = caller.frame.f_locals.get("self"), caller.frame.f_locals.get("context")
        if isinstance(action, IncludeLaunchDescription) and isinstance(context, LaunchContext):
            names = (normalize_to_list_of_substitutions(name) for name, _ in action.launch_arguments)
            return {perform_substitutions(context, name) for name in names}, dict(context.launch_configurations)
    return set(DESCRIPTIONS), {}


def node_actions(graph: Graph) -> list:
    nodes = {
        name: Node(
            package="ptav_ros",
            executable=name,
            namespace=graph.namespace,
            parameters=[str(graph.params_file)],
            additional_env=graph.environments[name],
            output="screen",
            respawn=name != "source",
            respawn_delay=RESPAWN_DELAY,
        )
        for name in graph.nodes
    }
    names = {node: name for name, node in nodes.items()}
    exited = set()

    def on_exit(event, context: LaunchContext) -> list:
        name = names[event.action]
        ends = ends_launch(name, event.returncode, first_exit=name not in exited) and not context.is_shutdown
        exited.add(name)
        return [EmitEvent(event=ShutdownProcess(process_matcher=matches_action(node))) for node in names if ends]

    return [*names, *(RegisterEventHandler(OnProcessExit(target_action=node, on_exit=on_exit)) for node in names)]


def start(context: LaunchContext, passed: set[str], before: dict[str, object]) -> list:
    configurations = context.launch_configurations
    # An empty argument is one that was not given, so that it does not override `params_file`.
    given = {name: configurations[name] for name in passed - LAUNCH_OWN if configurations[name]}
    for name in {*DESCRIPTIONS, *given}:
        del configurations[name]
        if name in before:
            configurations[name] = before[name]
    folder = tempfile.TemporaryDirectory(prefix="ptav_")
    graph = plan(given, Path(folder.name), configurations.get("ros_namespace", "/"))
    actions = [RegisterEventHandler(OnShutdown(on_shutdown=lambda *_: folder.cleanup())), *node_actions(graph)]
    if unused := [name for name in DESCRIPTIONS if before.get(name) and name not in passed]:
        actions.append(LogInfo(msg=f"ptav_ros does not take {', '.join(unused)}: the include does not pass them"))
    return actions


def generate_launch_description() -> LaunchDescription:
    arguments = [DeclareLaunchArgument(name, default_value="", description=text) for name, text in DESCRIPTIONS.items()]
    return LaunchDescription([*arguments, OpaqueFunction(function=start, args=include_in_progress())])
