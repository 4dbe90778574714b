"""Plays camera and operator to the real nodes, for the demo, the benchmarks and the tests."""

from __future__ import annotations

import contextlib
import os
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from diagnostic_msgs.msg import DiagnosticArray
from rclpy.context import Context
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import Image
from std_msgs.msg import Header

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.msg import TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.conversions import box_fields, image_message, nanoseconds, stamp_at
from ptav_ros.ros.supervisor import Supervisor
from ptav_ros.simulation.isolation import isolate, refuse_absolute_topics
from ptav_ros.srv import SetTarget

FRAME_ID = "camera_optical_frame"


class Answer(NamedTuple):
    message: TargetBox
    latency: float  # seconds from the image's stamp to the box's arrival


class Driver:
    def __init__(self, namespace: str, image_topic: str = "image_raw") -> None:
        self._image_topic = image_topic
        self._context = Context()
        self._context.init(args=[])
        self.node = Node("driver", namespace=namespace, context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.supervisor: Supervisor | None = None
        self.answers: dict[int, Answer] = {}
        self.diagnostics: dict[str, dict[str, str]] = {}
        self._clients: dict[str, Any] = {}
        self._images: Any = None
        self.node.create_subscription(TargetBox, topics.TARGET_BOX, self._on_box, 100)
        self.node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 10)

    def _on_box(self, message: TargetBox) -> None:
        stamp = nanoseconds(message.header.stamp)
        self.answers[stamp] = Answer(message, (time.time_ns() - stamp) / 1e9)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            namespace, _, name = status.name.rpartition("/")
            if (namespace or "/") == self.node.get_namespace():
                self.diagnostics[name] = {"message": status.message, **{item.key: item.value for item in status.values}}

    def open_camera(self, kind: type = Image, qos: QoSProfile | int = 2) -> None:
        if self._images:
            self.node.destroy_publisher(self._images)
        self._images = self.node.create_publisher(kind, self._image_topic, qos)

    def show(self, image: Any, stamp: int | None = None) -> int:
        """Publish BGR pixels, or a ready message, and return its stamp."""
        if self._images is None:
            self.open_camera()
        message = image_message(image, Header(frame_id=FRAME_ID)) if isinstance(image, np.ndarray) else image
        message.header.stamp = stamp_at(time.time_ns() if stamp is None else stamp)
        self._images.publish(message)
        return nanoseconds(message.header.stamp)

    def wait(self, seconds: float, until: Callable[[], object] = lambda: False) -> bool:
        """Handle messages for `seconds`, or until a condition holds; say whether it did."""
        deadline = time.monotonic() + seconds
        while not until():
            if self.supervisor and (code := self.supervisor.poll()) is not None:
                raise InputError(f"the nodes stopped, with exit code {code}")
            left = deadline - time.monotonic()
            self._executor.spin_once(timeout_sec=min(max(left, 0.0), 0.05))
            if left <= 0:
                return bool(until())
        return True

    def connect(self, image: Any, timeout: float = 120.0) -> int:
        """Show an image until the tracker answers it, and return that answer's stamp."""
        deadline = time.monotonic() + timeout
        while time.monotonic() < deadline:
            stamp = self.show(image)
            if self.wait(0.1, lambda stamp=stamp: stamp in self.answers):  # type: ignore[misc]
                return stamp
        raise InputError(f"the tracker did not answer within {timeout:g} s")

    def await_verifier(self, timeout: float = 900.0) -> None:
        """The first start includes downloading the models."""
        if self.supervisor and self.supervisor.graph.config.verifier == "none":
            return
        self.diagnostics.pop("verifier", None)
        self.wait(timeout, lambda: "verifier" in self.diagnostics)
        if (message := self.diagnostics.get("verifier", {}).get("message")) != "ready":
            raise InputError(f"the verifier is {message or 'silent'}")

    def call(self, kind: Any, name: str, /, timeout: float = 10.0, **fields: Any) -> Any:
        if name not in self._clients:
            self._clients[name] = self.node.create_client(kind, name)
        client = self._clients[name]
        if self.wait(30, client.service_is_ready):
            future = client.call_async(kind.Request(**fields))
            if self.wait(timeout, future.done):
                return future.result()
        raise InputError(f"the service {name} did not answer")

    def set_target(self, box: Box, stamp: int = 0) -> Any:
        return self.call(SetTarget, "set_target", stamp=stamp_at(stamp), **box_fields(box))

    def play(self, images: Iterable[Any], fps: float, box: Box | None = None) -> list[Answer | None]:
        """Show images at a camera's pace, with `box` set on the first. An image that got no box has None."""
        stamps = []
        due = time.monotonic()
        for image in images:
            self.wait(due - time.monotonic())
            stamps.append(self.connect(image) if box else self.show(image))
            if box:
                if not (response := self.set_target(box, stamps[0])).success:
                    raise InputError(response.message)
                box = None
            due = max(due + 1 / fps, time.monotonic() + 0.5 / fps)
            self.wait(0.5 / fps, lambda: stamps[-1] in self.answers)
        self.wait(0.5, lambda: stamps[-1] in self.answers)
        return [self.answers.pop(stamp, None) for stamp in stamps]

    def close(self) -> None:
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.try_shutdown()


@contextlib.contextmanager
def private_nodes(arguments: Mapping[str, str], own_autopilot: bool = False) -> Iterator[Driver]:
    """The real nodes in a domain and a namespace of their own, where no real robot can hear them."""
    isolate()
    arguments = {"namespace": f"ptav_{os.urandom(4).hex()}", **arguments}
    supervisor = Supervisor(arguments)
    refuse_absolute_topics(supervisor.graph.config)
    if supervisor.graph.config.mavlink and not own_autopilot:
        raise InputError("mavlink is set, and could reach a real vehicle: here, leave it out")
    # The driver leaves last: the Fast DDS in the PyPI wheels can hang if it leaves while another node comes or goes.
    with (
        contextlib.closing(Driver(supervisor.graph.namespace, supervisor.graph.config.image_topic)) as driver,
        supervisor,
    ):
        driver.supervisor = supervisor
        yield driver
