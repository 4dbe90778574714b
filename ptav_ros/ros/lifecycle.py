"""A lifecycle node that starts itself, unless `autostart` is false."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.lifecycle import LifecycleNodeMixin, TransitionCallbackReturn

from ptav_ros.errors import InputError
from ptav_ros.ros.base import BaseNode

_KINDS = {
    "timers": "destroy_timer",
    "subscriptions": "destroy_subscription",
    "services": "destroy_service",
    "clients": "destroy_client",
    "publishers": "destroy_publisher",
    "guards": "destroy_guard_condition",
}


class ManagedNode(LifecycleNodeMixin, BaseNode):
    """Subclasses fill in `configure`, `activate`, `deactivate`, `cleanup` and `report`.

    Publishers, subscriptions, services, clients and timers last as long as the state that they were made in: those of
    `activate` are destroyed after `deactivate`, and those of `configure` after `cleanup`.
    """

    #: Whether the process ends if the node cannot start itself. Otherwise it stays unconfigured, and says why.
    essential = True

    def __init__(self, name: str, uses: tuple[str, ...]) -> None:
        BaseNode.__init__(self, name, (*uses, "autostart"))
        LifecycleNodeMixin.__init__(self)
        self._earlier: list[set[Any]] = []  # the entities that existed before `configure`, and before `activate`
        self._refusal = ""
        self._crash: Exception | None = None
        self.every(1.0, self._report_state)

    def configure(self) -> None:
        """Load what is slow or large. Raise InputError to refuse."""

    def activate(self) -> None:
        """Start working. Raise InputError to refuse."""

    def deactivate(self) -> None:
        """Stop working. Publishers still exist. This also runs when the process is told to end."""

    def cleanup(self) -> None:
        """Let go of what `configure` loaded."""

    def report(self) -> None:
        """Call `diagnose`. This runs once a second while the node is active."""

    @property
    def configured(self) -> bool:
        return len(self._earlier) >= 1

    @property
    def active(self) -> bool:
        return len(self._earlier) == 2

    def start(self) -> None:
        if not self.config.autostart:
            return
        if self.trigger_configure() == TransitionCallbackReturn.SUCCESS:
            self.trigger_activate()
        if self._crash:
            raise self._crash
        if self._refusal and self.essential:
            raise InputError(self._refusal)
        self._report_state()  # at once, since the source waits to hear from the verifier

    def close(self) -> None:
        if self.active:
            self._leave(self.deactivate)
        if self.configured:
            self._leave(self.cleanup)

    def destroy_node(self) -> None:
        # rclpy leaves the state machine to the garbage collector, and until then it keeps the node in Fast DDS.
        # A node whose parameters were refused has none yet.
        if hasattr(self, "_state_machine"):
            self._state_machine.destroy_when_not_in_use()
        super().destroy_node()

    def on_configure(self, _: Any) -> Any:
        return self._transition(lambda: self._enter(self.configure))

    def on_activate(self, _: Any) -> Any:
        return self._transition(lambda: self._enter(self.activate))

    def on_deactivate(self, _: Any) -> Any:
        return self._transition(lambda: self._leave(self.deactivate))

    def on_cleanup(self, _: Any) -> Any:
        return self._transition(lambda: self._leave(self.cleanup))

    def on_shutdown(self, _: Any) -> Any:
        return self._transition(self.close)

    def _transition(self, step: Callable[[], None]) -> Any:
        self._refusal = ""
        try:
            step()
        except InputError as error:
            self._refusal = str(error)
            self.get_logger().error(self._refusal)
            return TransitionCallbackReturn.FAILURE
        except Exception as error:  # rclpy would swallow it. It is raised again from the next timer.
            self._crash = error
            return TransitionCallbackReturn.ERROR
        return TransitionCallbackReturn.SUCCESS

    def _enter(self, hook: Callable[[], None]) -> None:
        earlier = {entity for kind in _KINDS for entity in getattr(self, kind)}
        try:
            hook()
        except InputError:
            self._destroy_all_but(earlier)
            raise
        self._earlier.append(earlier)

    def _leave(self, hook: Callable[[], None]) -> None:
        earlier = self._earlier.pop()
        hook()
        self._destroy_all_but(earlier)

    def _destroy_all_but(self, kept: set[Any]) -> None:
        for kind, destroy in _KINDS.items():
            for entity in set(getattr(self, kind)) - kept:
                getattr(self, destroy)(entity)

    def _report_state(self) -> None:
        if self._crash:
            raise self._crash
        if self.active:
            self.report()
        else:
            self.diagnose(
                "inactive" if self.configured else "unconfigured", [self._refusal] if self._refusal else [], {}
            )
