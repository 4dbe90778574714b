"""What the operator's page shows, and what it costs, in a real browser against the real nodes."""

from __future__ import annotations

import contextlib
import math
import os
import time
from pathlib import Path
from typing import Any

import numpy as np

from ptav_ros.config import Config
from ptav_ros.evaluation.node_benchmarks import arguments_of
from ptav_ros.evaluation.report import Table
from ptav_ros.evaluation.speed import footage
from ptav_ros.simulation import browsing
from ptav_ros.simulation.driver import Driver, private_nodes

FPS = 30
SETTLING = 1.5  # seconds
SECONDS = 8.0
#: The camera's size, and the link's bits a second. None has no viewer.
CASES = {
    "no viewer": ((640, 480), None),
    "local": ((640, 480), math.inf),
    "2 Mbit/s": ((640, 480), 2e6),
    "256 kbit/s": ((640, 480), 256e3),
    "1920x1080, no viewer": ((1920, 1080), None),
    "1920x1080, local": ((1920, 1080), math.inf),
}
# Notes each picture's stamp, and the time of the first repaint after it was drawn. Both are on the system's clock.
STOPWATCH = """
window.painted = [];
window.WebSocket = class extends WebSocket {
  constructor(url) {
    super(url);
    this.addEventListener("message", ({ data }) => {
      if (typeof data === "string") return;
      const facts = new Uint8Array(data, 4, new DataView(data).getUint32(0));
      this.stamp = JSON.parse(new TextDecoder().decode(facts)).stamp / 1e6;
    });
  }
  send(text) {
    const stamp = this.stamp;
    if (JSON.parse(text).do === "shown") requestAnimationFrame(() => painted.push([stamp, Date.now()]));
    super.send(text);
  }
};
"""


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")  # user and system


def _watch_nodes(driver: Driver) -> dict[str, float]:
    assert driver.supervisor
    pid = driver.supervisor.processes["page"].pid
    driver.wait(SETTLING)
    driver.answers.clear()
    before = _cpu_seconds(pid)
    driver.wait(SECONDS)
    latencies = [1000 * answer.latency for answer in driver.answers.values()]
    return {
        "page's cores": (_cpu_seconds(pid) - before) / SECONDS,
        "boxes a second": len(latencies) / SECONDS,
        "box, median ms": float(np.median(latencies)),
        "box, 99% ms": float(np.percentile(latencies, 99)),
    }


def _watch_page(driver: Driver, browser: Any, bits: float) -> dict[str, float]:
    port, token = browsing.page_link(driver)
    with contextlib.closing(browsing.Relay(port)) as relay, browser.new_context(**browsing.PHONE) as phone:
        tab = phone.new_page()
        tab.add_init_script(STOPWATCH)
        tab.goto(f"http://{browsing.HOST}:{port if math.isinf(bits) else relay.port}/{token}/")
        tab.wait_for_selector("#banner[data-state=TRACKING]")
        relay.rate = bits / 8
        row = _watch_nodes(driver)
        end = 1000 * time.time()
        painted = np.array(tab.evaluate("painted"))
    stamps, times = painted[(painted[:, 1] > end - 1000 * SECONDS) & (painted[:, 1] <= end)].T
    return {
        **row,
        "pictures a second": len(times) / SECONDS,
        "age when painted, median ms": float(np.median(times - stamps)),
        "age when replaced, 99% ms": float(np.percentile(times[1:] - stamps[:-1], 99)),
    }


def page(config: Config) -> Table:
    """A 30 Hz camera and a phone-sized Chromium on this machine. Ages and delays count from the image's stamp."""
    table = {}
    arguments = {**arguments_of(config), "page": "true", "page_host": browsing.HOST, "page_port": "0"}
    with browsing.chromium() as browser, private_nodes(arguments) as driver:
        driver.await_verifier()
        for name, (size, bits) in CASES.items():
            images, box = footage(size)
            driver.set_target(box, driver.connect(images[0]))
            with contextlib.closing(browsing.Filming(driver, images, FPS)):
                table[name] = _watch_page(driver, browser, bits) if bits else _watch_nodes(driver)
    return {name: dict.fromkeys(table["local"], math.nan) | row for name, row in table.items()}
