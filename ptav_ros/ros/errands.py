"""The `follow_target` action's server."""

from __future__ import annotations

import math
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.task import Future

from ptav_ros.action import FollowTarget
from ptav_ros.errors import InputError
from ptav_ros.following.errand import Ending, Errand, Outcome, Terms
from ptav_ros.following.follower import Follower
from ptav_ros.msg import FollowStatus
from ptav_ros.ros import topics
from ptav_ros.ros.lifecycle import ManagedNode
from ptav_ros.settings import changed


class _Running(NamedTuple):
    handle: Any
    errand: Errand
    ended: Any  # a Future of the Ending


class Errands:
    """One goal runs at a time. `switch` enables the follower as a goal begins, and disables it as the goal ends."""

    def __init__(self, node: ManagedNode, switch: Callable[[bool], None]) -> None:
        self._node = node
        self._switch = switch
        self._running: _Running | None = None
        self._endings: dict[bytes, Any] = {}  # by goal, until its result has been sent
        self._server = ActionServer(
            node,
            FollowTarget,
            topics.FOLLOW_TARGET,
            execute_callback=self._await_end,
            goal_callback=self._consider,
            handle_accepted_callback=self._begin,
            cancel_callback=lambda _: CancelResponse.ACCEPT,
        )

    @property
    def distance(self) -> float:
        """That the present goal asks for, or 0."""
        return self._running.handle.request.distance if self._running else 0.0

    def step(self, now: float, follower: Follower) -> None:
        """Call this after each of the follower's steps."""
        if not self._running:
            return
        if self._running.handle.is_cancel_requested:
            self.end(Ending(Outcome.CANCELED, "the goal was canceled"))
        elif ending := self._running.errand.ending(now, follower):
            self.end(ending)

    def give_feedback(self, status: FollowStatus) -> None:
        if self._running:
            self._running.handle.publish_feedback(FollowTarget.Feedback(status=status))

    def end(self, ending: Ending) -> None:
        if self._running:
            self._running.ended.set_result(ending)
            self._running = None
            self._switch(False)

    def close(self) -> None:
        self._server.destroy()

    def _consider(self, goal: FollowTarget.Goal) -> Any:
        try:
            self._check(goal)
        except InputError as error:
            self._node.get_logger().warning(f"Rejected a goal: {error}")
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _check(self, goal: FollowTarget.Goal) -> None:
        if not self._node.active:
            raise InputError("the follower is not active")
        for name in Terms._fields:
            if not 0 <= getattr(goal, name) < math.inf:
                raise InputError(f"its {name} is {getattr(goal, name):g}, but takes seconds, or 0 for no limit")
        if goal.distance:
            changed(self._node.config, {"follower.distance": goal.distance})

    def _begin(self, handle: Any) -> None:
        if self._running:  # The robot goes on without a stop.
            self._running.ended.set_result(Ending(Outcome.REPLACED, "another goal has replaced it"))
        terms = Terms(*(getattr(handle.request, name) for name in Terms._fields))
        self._running = _Running(handle, Errand(terms, time.monotonic()), Future(executor=self._node.executor))
        self._endings[bytes(handle.goal_id.uuid)] = self._running.ended
        self._switch(True)
        handle.execute()

    async def _await_end(self, handle: Any) -> FollowTarget.Result:
        ending = await self._endings.pop(bytes(handle.goal_id.uuid))
        if ending.outcome == Outcome.CANCELED:
            handle.canceled()
        elif ending.outcome in (Outcome.ARRIVED, Outcome.TIME_UP):
            handle.succeed()
        else:
            handle.abort()
        return FollowTarget.Result(outcome=int(ending.outcome), message=ending.message)
