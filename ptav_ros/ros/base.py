"""What all our nodes share: declared parameters, steady timers and diagnostics."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor
from rclpy.clock import Clock, ClockType

from ptav_ros.config import Config
from ptav_ros.ros.participant import Participant
from ptav_ros.ros.port_watch import PortWatch
from ptav_ros.settings import SETTINGS, Setting, flatten, make_config

_ROS_OWN = ("use_sim_time", "start_type_description_service", "qos_overrides.")
WARNING_PERIOD = 5.0


def _descriptor(setting: Setting) -> ParameterDescriptor:
    descriptor = ParameterDescriptor(description=setting.description, read_only=True)
    if setting.between is None:
        descriptor.additional_constraints = setting.allowed
    elif isinstance(setting.default, int):
        descriptor.integer_range = [IntegerRange(from_value=setting.between[0], to_value=setting.between[1], step=1)]
    else:
        descriptor.floating_point_range = [
            FloatingPointRange(from_value=setting.between[0], to_value=setting.between[1])
        ]
    return descriptor


class BaseNode(Participant):
    """Accepts every parameter, so that one file serves all nodes, and declares those that start with `uses`."""

    def __init__(self, name: str, uses: tuple[str, ...]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.finished = False
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.ports = PortWatch()
        self.every(1.0, self.ports.check)
        self._warned: dict[str, float] = {}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.config = self._declare(uses)

    def _declare(self, uses: tuple[str, ...]) -> Config:
        given = {}
        for name, parameter in self.get_parameters_by_prefix("").items():
            if not name.startswith(_ROS_OWN):
                value = parameter.value
                given[name] = value if isinstance(value, str | float | int | None) else list(value)
                self.undeclare_parameter(name)
        config = make_config(given)
        for name, value in flatten(config).items():
            if name.startswith(uses):
                self.declare_parameter(name, value, _descriptor(SETTINGS[name]), ignore_override=True)
        return config

    def every(self, seconds: float, callback: Callable[[], object]) -> Any:
        """A timer that runs whether or not simulated time does."""
        return self.create_timer(seconds, callback, clock=self._steady)

    def warn(self, kind: str, text: str) -> None:
        """Log each kind of warning at most once in WARNING_PERIOD."""
        now = time.monotonic()
        if now - self._warned.get(kind, -WARNING_PERIOD) >= WARNING_PERIOD:
            self._warned[kind] = now
            self.get_logger().warning(text)

    def diagnose(self, summary: str, problems: list[str], values: Mapping[str, object]) -> None:
        status = DiagnosticStatus(
            level=DiagnosticStatus.WARN if problems else DiagnosticStatus.OK,
            name=self.get_fully_qualified_name(),
            message="; ".join([summary, *problems]),
            hardware_id="ptav_ros",
            values=[KeyValue(key=k, value=f"{v:.1f}" if isinstance(v, float) else str(v)) for k, v in values.items()],
        )
        array = DiagnosticArray(status=[status])
        array.header.stamp = self.get_clock().now().to_msg()
        self._diagnostics.publish(array)

    def finish(self) -> None:
        self.finished = True

    def close(self) -> None:
        """The last chance to publish."""

    def destroy_node(self) -> None:
        self.ports.close()
        super().destroy_node()
