"""From the page's commands to the nodes' services."""

from __future__ import annotations

import time
from typing import Any

from std_srvs.srv import Trigger

from ptav_ros.box import Box
from ptav_ros.errors import InputError
from ptav_ros.operator.calls import Handover, Service
from ptav_ros.operator.commands import Command
from ptav_ros.operator.driving import Driving
from ptav_ros.operator.viewer import Viewer
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode
from ptav_ros.ros.conversions import box_fields, stamp_at
from ptav_ros.srv import ListTargets, PickTarget, Portrait, SetTarget, TargetFile

CLICK_TIMEOUT = 35.0  # seconds. The tracker gives a click up before that, unless it has died.
#: Seconds. The tracker takes no word on a candidate that is newer than this, so a picture within it shows the same one.
OLDEST_SEEN = 1.0


class Controls:
    def __init__(self, node: BaseNode, handover: Handover, driving: Driving) -> None:
        def at_tracker(kind: Any, name: str) -> Service:
            return Service(node, handover, kind, name, "tracker")

        self._driving = driving
        self._set = at_tracker(SetTarget, "set_target")
        self._pick = at_tracker(PickTarget, "pick_target")
        self._list = at_tracker(ListTargets, "list_targets")
        self._portrait = at_tracker(Portrait, topics.PORTRAIT)
        self._words = {action: at_tracker(Trigger, f"{action}_target") for action in ("confirm", "refuse", "clear")}
        self._files = {action: at_tracker(TargetFile, f"{action}_target") for action in ("save", "load", "delete")}
        self._record = Service(node, handover, Trigger, topics.SAVE_RECORD, "recorder")

    @property
    def can_record(self) -> bool:
        return bool(self._record.client.service_is_ready())

    async def portrait(self, name: str) -> bytes:
        return bytes((await self._portrait.call(name=name)).jpeg)

    async def perform(self, viewer: Viewer, command: Command) -> dict[str, Any]:
        values = command.values
        if "seen" in values and time.monotonic() - values["seen"] > OLDEST_SEEN:
            raise InputError("the picture that you saw is too old to act on: wait for a live one")
        match command.action:
            case "stop":
                await self._driving.stop()
            case "follow":
                await self._driving.follow(viewer)
            case "box":
                box = Box(values["x"], values["y"], values["w"], values["h"])
                await self._set.call(stamp=stamp_at(int(values["stamp"])), **box_fields(box))
            case "point":
                stamp = stamp_at(int(values["stamp"]))
                await self._pick.call(CLICK_TIMEOUT, stamp=stamp, x=float(values["x"]), y=float(values["y"]))
            case "confirm" | "refuse" | "clear":
                await self._words[command.action].call()
            case "save" | "load" | "delete":
                await self._files[command.action].call(name=values["name"])
            case "list":
                return {"names": list((await self._list.call()).names)}
            case "record":
                return {"message": (await self._record.call()).message}
        return {}
