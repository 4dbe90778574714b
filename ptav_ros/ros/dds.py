"""Fast DDS's profiles, and the environment that selects them."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from xml.etree import ElementTree

OLD_VARIABLE, NEW_VARIABLE = "FASTRTPS_DEFAULT_PROFILES_FILE", "FASTDDS_DEFAULT_PROFILES_FILE"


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


def link_profile(folder: Path) -> Path:
    text = shipped_profile("fastdds_link").read_text(encoding="utf-8")
    text = text if _is_version_3() else text.replace("heartbeat_period", "heartbeatPeriod")
    (folder / "fastdds.xml").write_text(text, encoding="utf-8")
    return folder / "fastdds.xml"


def is_configured() -> bool:
    """Whether the user has a profile, or keeps ROS to this machine, which one of ours would undo."""
    confined = os.environ.get("ROS_AUTOMATIC_DISCOVERY_RANGE") in ("LOCALHOST", "OFF")
    return (
        confined or os.environ.get("ROS_LOCALHOST_ONLY") == "1" or bool({OLD_VARIABLE, NEW_VARIABLE} & set(os.environ))
    )


def forget_settings() -> None:
    for name in (OLD_VARIABLE, NEW_VARIABLE, "ROS_LOCALHOST_ONLY", "ROS_DISCOVERY_SERVER", "ROS_STATIC_PEERS"):
        os.environ.pop(name, None)
    os.environ.update(RMW_IMPLEMENTATION="rmw_fastrtps_cpp", ROS_AUTOMATIC_DISCOVERY_RANGE="SYSTEM_DEFAULT")


def use_loopback() -> None:
    """From now on, nothing that this process or its children publish leaves this machine."""
    forget_settings()
    os.environ[profile_variable()] = str(shipped_profile("fastdds_loopback"))
