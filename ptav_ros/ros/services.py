"""Services whose response has `success` and `message`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rclpy.node import Node

from ptav_ros.errors import InputError


def offer(node: Node, kind: Any, name: str, handler: Callable[[Any, Any], object]) -> None:
    """`handler` takes the request and the response, and refuses by raising InputError."""

    def respond(request: Any, response: Any) -> Any:
        try:
            handler(request, response)
            response.success = True
        except InputError as error:
            response.message = str(error)
        return response

    node.create_service(kind, name, respond)
