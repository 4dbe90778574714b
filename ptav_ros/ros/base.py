"""What all our nodes share: checked parameters, steady timers, throttled warnings and diagnostics."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping
from typing import Any

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rcl_interfaces.msg import FloatingPointRange, IntegerRange, ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.node import Node

from ptav_ros.config import Config
from ptav_ros.errors import InputError
from ptav_ros.settings import SETTINGS, Setting, changed, flatten, is_meant_for_us, make_config

WARNING_PERIOD = 5.0  # seconds


def _descriptor(setting: Setting) -> ParameterDescriptor:
    # With a fixed type, ROS would refuse `ros2 param set … 2` for a parameter whose value is 3.0.
    descriptor = ParameterDescriptor(
        description=setting.description, read_only=not setting.live, dynamic_typing=setting.live
    )
    if setting.between is None:
        descriptor.additional_constraints = setting.allowed
        return descriptor
    low, high = setting.between
    if isinstance(setting.default, int):
        descriptor.integer_range = [IntegerRange(from_value=low, to_value=high, step=1)]
    else:
        descriptor.floating_point_range = [FloatingPointRange(from_value=low, to_value=high)]
    return descriptor


def _plain(value: Any) -> Any:
    """ROS gives a list of numbers as an `array`."""
    return value if isinstance(value, str | float | int | None) else list(value)


class BaseNode(Node):
    """Accepts every parameter, so that one file serves all nodes, and declares those that start with `uses`."""

    def __init__(self, name: str, uses: tuple[str, ...]) -> None:
        super().__init__(name, automatically_declare_parameters_from_overrides=True)
        self.finished = False
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self._warned: dict[str, float] = {}
        self._diagnostics = self.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self.config = self._declare(uses)
        self.add_on_set_parameters_callback(self._on_set_parameters)

    def _declare(self, uses: tuple[str, ...]) -> Config:
        given = {
            name: _plain(p.value) for name, p in self.get_parameters_by_prefix("").items() if is_meant_for_us(name)
        }
        config = make_config(given)
        for name in given.keys() - {"use_sim_time"}:  # That one is rclpy's to declare.
            self.undeclare_parameter(name)
        for name, value in flatten(config).items():
            if name.startswith(uses):
                self.declare_parameter(name, value, _descriptor(SETTINGS[name]), ignore_override=True)
        return config

    def _on_set_parameters(self, parameters: list[Any]) -> SetParametersResult:
        try:
            self.config = changed(self.config, {p.name: _plain(p.value) for p in parameters if p.name in SETTINGS})
        except InputError as error:
            return SetParametersResult(successful=False, reason=str(error))
        self.parameters_changed()
        return SetParametersResult(successful=True)

    def parameters_changed(self) -> None:
        """`self.config` has been replaced at run time, with values that have passed every check."""

    def start(self) -> None:
        """The node is built and has its executor."""

    def close(self) -> None:
        """The process is about to end: the last chance to publish."""

    def finish(self) -> None:
        """End the process, with exit code 0."""
        self.finished = True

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
