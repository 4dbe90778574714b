"""The window of `ptav select`: the live image, on which a drag or a click picks the target."""

from __future__ import annotations

import tkinter
from typing import Any

import cv2
import rclpy
from geometry_msgs.msg import Point, PointStamped
from std_msgs.msg import Header
from std_srvs.srv import Trigger

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.frame import Frame
from ptav_ros.loop.messages import Estimate, State, View
from ptav_ros.media.drawing import annotate
from ptav_ros.msg import TargetBox
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.camera import Camera
from ptav_ros.ros.conversions import box_fields, estimate_of
from ptav_ros.srv import SetTarget

HELP = "Drag a box or click an object. y confirms an UNCERTAIN box, c clears the target, q quits."
SHOWN_PIXELS = 1280 * 720
LEAST_DRAG = 4


class Picker:
    def __init__(self, node: BaseNode) -> None:
        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as error:
            raise InputError(f"ptav select needs a display: {error}") from None
        self._node = node
        self._estimate = Estimate(State.IDLE)
        self._latest: tuple[Frame, Header] | None = None
        self._shown: tuple[Box, Box, Header] | None = None  # the canvas's bounds, the image's, and its header
        self._anchor: tuple[int, int] | None = None
        self._camera = Camera(node, node.config.image_topic, lambda *latest: setattr(self, "_latest", latest))
        self._clicks = node.create_publisher(PointStamped, topics.CLICK, 1)
        self._set = node.create_client(SetTarget, "set_target")
        self._clear = node.create_client(Trigger, "clear_target")
        self._confirm = node.create_client(Trigger, "confirm_target")
        node.create_subscription(TargetBox, topics.TARGET_BOX, lambda m: setattr(self, "_estimate", estimate_of(m)), 1)
        node.every(1.0, self._camera.report)
        self._build()

    def _build(self) -> None:
        root = self._root
        root.title("ptav select")
        root.resizable(False, False)
        self._picture = tkinter.PhotoImage()
        self._canvas = tkinter.Canvas(root, width=640, height=120, highlightthickness=0, cursor="crosshair")
        self._canvas.create_image(0, 0, image=self._picture, anchor="nw")
        self._outline = self._canvas.create_rectangle(0, 0, 0, 0, outline="yellow", width=2, state="hidden")
        self._status = tkinter.Label(
            root, text=f"Waiting for images on {self._camera.topic}", anchor="w", wraplength=600
        )
        self._canvas.pack(anchor="nw")
        self._status.pack(fill="x")
        self._canvas.bind("<ButtonPress-1>", self._press)
        self._canvas.bind("<B1-Motion>", self._drag)
        self._canvas.bind("<ButtonRelease-1>", self._release)
        root.bind("c", lambda _: self._call(self._clear, Trigger.Request(), "Cleared."))
        root.bind("y", lambda _: self._call(self._confirm, Trigger.Request(), "Confirmed."))
        for key in ("q", "<Escape>"):
            root.bind(key, lambda _: self._node.finish())
        root.protocol("WM_DELETE_WINDOW", self._node.finish)

    def run(self) -> None:
        while not self._node.finished:
            rclpy.spin_once(self._node, timeout_sec=0.01)
            if self._latest and not self._anchor:  # The picture stands still during a drag.
                self._show(*self._latest)
                self._latest = None
            self._root.update()

    def _show(self, frame: Frame, header: Header) -> None:
        width, height = size = View.of(frame.bounds, SHOWN_PIXELS).size
        canvas = Box(0, 0, width, height)
        box = self._estimate.box
        image = annotate(
            frame.sample(frame.bounds, size), self._estimate._replace(box=box and box.mapped(frame.bounds, canvas))
        )
        self._picture.configure(data=cv2.imencode(".ppm", image)[1].tobytes(), format="ppm")
        if not self._shown or self._shown[0] != canvas:
            self._canvas.configure(width=width, height=height)
            self._status.configure(text=HELP, wraplength=width)
        self._shown = canvas, frame.bounds, header

    def _press(self, event: Any) -> None:
        self._anchor = (event.x, event.y) if self._shown else None

    def _drag(self, event: Any) -> None:
        if self._anchor:
            self._canvas.coords(self._outline, *self._anchor, event.x, event.y)
            self._canvas.itemconfigure(self._outline, state="normal")

    def _release(self, event: Any) -> None:
        if not (self._anchor and self._shown):
            return
        x, y = self._anchor
        canvas, image, header = self._shown
        self._anchor = None
        self._canvas.itemconfigure(self._outline, state="hidden")
        drawn = Box(min(x, event.x), min(y, event.y), abs(x - event.x), abs(y - event.y))
        box = drawn.mapped(canvas, image)
        if max(drawn.w, drawn.h) < LEAST_DRAG:
            self._clicks.publish(PointStamped(header=header, point=Point(x=float(box.cx), y=float(box.cy))))
        else:
            self._call(self._set, SetTarget.Request(stamp=header.stamp, **box_fields(box)), f"The target is {box}.")

    def _call(self, client: Any, request: Any, success: str) -> None:
        def done(future: Any) -> None:
            text = success if future.result().success else f"Refused: {future.result().message}."
            self._status.configure(text=f"{text} {HELP}")
            print(text, flush=True)

        if client.service_is_ready():
            client.call_async(request).add_done_callback(done)
        else:
            self._status.configure(text=f"No tracker offers {self._node.resolve_service_name(client.srv_name)}.")
