"""All the ways in which the tracker node's target is chosen, confirmed, saved and cleared."""

from __future__ import annotations

from collections.abc import Callable

from std_srvs.srv import Trigger

from ptav_ros.box import Box, check_target, parse_box
from ptav_ros.errors import InputError
from ptav_ros.loop.history import Entry
from ptav_ros.loop.requests import introduce
from ptav_ros.loop.tracking import TrackingSide
from ptav_ros.ros import topics
from ptav_ros.ros.announcing import Announcer
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.clicks import Clicks
from ptav_ros.ros.conversions import as_bytes, box_of, nanoseconds
from ptav_ros.ros.pictures import portrait
from ptav_ros.ros.services import offer
from ptav_ros.ros.stamps import Stamps
from ptav_ros.ros.stored import RestartCopy, SavedTargets
from ptav_ros.srv import ListTargets, Portrait, SetTarget, TargetFile

REFRESH_PERIOD = 3.0  # seconds between restart copies of a target that is still being learned


class Targeting:
    def __init__(
        self, node: BaseNode, side: TrackingSide, stamps: Stamps, copy: RestartCopy, ask: Callable[[], None]
    ) -> None:
        """`ask` sends the verifier a request, if one is due."""
        self._node = node
        self._side = side
        self._stamps = stamps
        self._copy = copy
        self._ask = ask
        self._saved = SavedTargets()
        self._announcer = Announcer(node)
        self._clicks: Clicks | None = None
        self._can_search = node.config.verifier != "none"
        self._first_box = parse_box(node.config.box) if node.config.box and not copy.exists else None
        self._inherited = copy.read() if self._can_search else None

    def open(self) -> None:
        """Offer the services and take clicks."""
        node = self._node
        self._clicks = Clicks(node, self._side, self._stamps, self._on_click)
        offer(node, SetTarget, "set_target", self._on_set_target)
        offer(node, Trigger, "clear_target", lambda *_: self.clear())
        offer(node, Trigger, "confirm_target", lambda *_: self._confirm())
        offer(node, Trigger, "refuse_target", lambda *_: self._refuse())
        offer(node, TargetFile, "save_target", lambda request, _: self._save(request.name))
        offer(node, TargetFile, "load_target", lambda request, _: self._load(request.name))
        offer(node, TargetFile, "delete_target", lambda request, _: self._saved.delete(request.name))
        offer(node, Portrait, topics.PORTRAIT, self._on_portrait)
        node.create_service(ListTargets, "list_targets", lambda *_: ListTargets.Response(names=self._saved.names()))
        node.every(REFRESH_PERIOD, lambda: self._copy.refresh(self._side.introduction))
        node.every(REFRESH_PERIOD, lambda: self._announcer.announce(self._side.introduction))

    def close(self) -> None:
        if self._clicks:
            self._clicks.close()
        self._clicks = None

    def begin(self) -> None:
        """Call with each frame. On the first, this takes `box`, or the target of the tracker that ran before."""
        box, inherited = self._first_box, self._inherited
        if not (box or inherited):
            return
        try:
            if inherited:
                self._side.search_for(inherited, inherited.target_id)
            elif box:
                self._side.set_target(box)
        except InputError as error:
            self._node.get_logger().error(f"No target was set: {error}")
        self._changed()

    def clear(self) -> None:
        self._side.clear_target()
        self._changed()

    def _on_set_target(self, request: SetTarget.Request, response: SetTarget.Response) -> None:
        self._side.set_target(box_of(request), self._stamps.frame_at(nanoseconds(request.stamp)))
        self._changed()
        response.target_id = self._side.target_id

    def _on_click(self, box: Box, entry: Entry) -> None:
        if self._side.history.get(entry.number):
            self._side.set_target(box, entry.number)
        else:  # Nothing can follow the object from that frame to now, so the verifier must find it.
            check_target(box, entry.frame.bounds)
            self._side.search_for(introduce(entry.frame, box))
        self._changed()

    def _confirm(self) -> None:
        self._side.confirm()
        self._ask()

    def _refuse(self) -> None:
        self._side.refuse()
        self._ask()

    def _on_portrait(self, request: Portrait.Request, response: Portrait.Response) -> None:
        introduction = self._saved.load(request.name) if request.name else self._side.introduction
        if not introduction:
            raise InputError("there is no target")
        response.jpeg = as_bytes(portrait(introduction))

    def _save(self, name: str) -> None:
        if not (introduction := self._side.introduction):
            raise InputError("there is no target to save")
        self._saved.save(name, introduction)

    def _load(self, name: str) -> None:
        if not self._can_search:
            raise InputError("searching for a saved target needs a verifier")
        self._side.search_for(self._saved.load(name))
        self._changed()

    def _changed(self) -> None:
        self._first_box = None
        self._inherited = None
        if self._clicks:
            self._clicks.cancel()
        self._copy.replace(self._side.introduction)
        self._ask()
        self._announcer.announce(self._side.introduction)
