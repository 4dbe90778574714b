"""The nodes' diagnostics, in an operator's words."""

from __future__ import annotations

import time
from typing import Any, NamedTuple

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus

from ptav_ros.config.sections import NAMESAKES, NODES
from ptav_ros.ros import topics
from ptav_ros.ros.base import BaseNode

SILENT = 3.5  # seconds without a report, of which each node sends one a second
AT_REST = ("inactive", "unconfigured")
TITLES = {"mavlink": "MAVLink node"}  # where a node's name will not do in a sentence


class _Report(NamedTuple):
    time: float
    summary: str
    problems: str
    values: dict[str, str]


class Health:
    def __init__(self, node: BaseNode) -> None:
        self._node = node
        self._names = {node.resolve_topic_name(name): name for name in (*NODES, *NAMESAKES)}
        self._names[node.resolve_topic_name(topics.verifier_name(node.config))] = "verifier"
        self._began = time.monotonic()
        self._reports: dict[str, _Report] = {}
        self._subscription = node.create_subscription(DiagnosticArray, "/diagnostics", self._on_diagnostics, 20)

    def close(self) -> None:
        self._node.destroy_subscription(self._subscription)

    def _on_diagnostics(self, array: DiagnosticArray) -> None:
        for status in array.status:
            if name := self._names.get(status.name):
                summary, _, problems = status.message.partition("; ")
                values = {item.key: item.value for item in status.values}
                is_well = status.level == DiagnosticStatus.OK
                self._reports[name] = _Report(time.monotonic(), summary, "" if is_well else problems, values)

    def _recent(self, name: str) -> _Report | None:
        report = self._reports.get(name)
        return report if report and time.monotonic() - report.time < SILENT else None

    def describe(self) -> dict[str, Any]:
        tracker = self._recent("tracker")
        values = tracker.values if tracker else {}
        rate = values.get("input rate (Hz)")
        return {
            "camera": f"{float(rate):.0f} frames a second" if rate else "not known",
            "verifier": self._verifier(values),
            "warnings": self._warnings(),
        }

    def _verifier(self, tracker: dict[str, str]) -> str:
        if tracker.get("verified") == "True" and "verifier device" in tracker:
            processor = "GPU" if tracker["verifier device"].startswith("cuda") else "CPU"
            return f"answers in {float(tracker['verifier round trip (ms)']):.0f} ms, on the {processor}"
        if verifier := self._recent("verifier"):
            return "not working" if verifier.summary in AT_REST else verifier.summary
        if not tracker:
            return "not known"
        return "loading, or not running" if "verifier device" in tracker else "none, so nothing checks the box"

    def _warnings(self) -> list[str]:
        warnings = []
        expected = {"tracker"} if time.monotonic() - self._began > SILENT else set()
        for name in sorted(expected | self._reports.keys()):
            report = self._recent(name)
            title = TITLES.get(name, name)
            if not report:
                warnings.append(f"The {title} is not answering: it is starting, or has stopped.")
            elif report.problems:
                warnings.append(f"{title[0].upper()}{title[1:]}: {report.problems}")
            elif report.summary in AT_REST:
                warnings.append(f"The {title} is {report.summary}.")
        return warnings
