"""Fast DDS's profiles: the shipped ones, and one fitted to each node."""

from __future__ import annotations

import os
import re
import sys
from pathlib import Path
from xml.etree import ElementTree

OLD_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE"
NEW_VARIABLE = "FASTDDS_DEFAULT_PROFILES_FILE"
SHIPPED = ("fastdds", "fastdds_link", "fastdds_loopback", "fastdds_udp")
DEFAULT_SEGMENT = 512 * 1024  # Fast DDS's shared memory for each process, in bytes
#: For a process that Fast DDS has left unable to hear, which can happen after a peer was killed or frozen.
DEAF_CURE = "stop the launch and the camera driver, run `fastdds shm clean`, and start them again"
# A datagram that a full socket dropped is asked for again at the next heartbeat, by default 3 s later.
_PROMPT_WRITER = """\
  <data_writer profile_name="prompt" is_default_profile="true">
    <times><heartbeat_period><sec>0</sec><nanosec>30000000</nanosec></heartbeat_period></times>
  </data_writer>
"""


def share_folder() -> Path:
    """Where `config` is: in a checkout, or under the prefix that this package is installed in."""
    package = Path(__file__).absolute().parents[1]
    places = [package.parent, *(prefix / "share/ptav_ros" for prefix in package.parents)]
    return next(place for place in places if (place / "config/fastdds.xml").is_file())


def _is_version_3() -> bool:
    """Fast DDS 3, which came with Kilted and version 9 of its RMW, renamed the variable and some XML tags."""
    for prefix in [*os.environ.get("AMENT_PREFIX_PATH", "").split(os.pathsep), sys.prefix]:
        if (manifest := Path(prefix, "share/rmw_fastrtps_cpp/package.xml")).is_file():
            return int(ElementTree.parse(manifest).findtext("version", "0").split(".")[0]) >= 9
    return False


def profile_variable() -> str:
    return NEW_VARIABLE if _is_version_3() else OLD_VARIABLE


def shipped_profile(name: str = "fastdds") -> Path:
    return share_folder() / f"config/{name}.xml"


def base_profile(over_link: bool) -> Path | None:
    """The shipped profile to fit to each node. None if the user has their own, or has confined ROS to this machine."""
    confined = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    if confined or os.environ.get("ROS_LOCALHOST_ONLY") == "1":
        return None
    if chosen := os.environ.get(profile_variable()) or os.environ.get(OLD_VARIABLE) or os.environ.get(NEW_VARIABLE):
        shipped = {shipped_profile(name).resolve() for name in SHIPPED}
        return Path(chosen) if Path(chosen).resolve() in shipped else None
    return shipped_profile("fastdds_link" if over_link else "fastdds")


def write_profile(path: Path, base: Path, shared_memory: int) -> None:
    """`base` with a shared-memory segment of so many bytes or, for 0, with UDP alone."""
    text = base.read_text(encoding="utf-8")
    if shared_memory:
        text = re.sub(r"<segment_size>\d+", f"<segment_size>{shared_memory}", text)
    else:
        text = re.sub(r"(<userTransports>)\s*<transport_id>memory</transport_id>", r"\1", text)
    if "<data_writer" not in text:
        text = text.replace("</profiles>", f"{_PROMPT_WRITER}</profiles>")
    if not _is_version_3():
        text = text.replace("heartbeat_period", "heartbeatPeriod")
    path.write_text(text, encoding="utf-8")
