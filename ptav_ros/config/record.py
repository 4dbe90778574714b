"""The recorder's parameters."""

from __future__ import annotations

from dataclasses import dataclass

from ptav_ros.config.fields import setting


@dataclass(frozen=True)
class RecorderConfig:
    on_loss: bool = setting(False, "Write a record of each loss. This starts the recorder too.", live=True)
    before: float = setting(10.0, "Seconds that a record holds from before its moment.", between=(0.0, 600.0))
    after: float = setting(5.0, "Seconds that a record holds from after its moment.", between=(0.0, 600.0), live=True)
    folder: str = setting("", "Where records go. Empty means `ptav_ros/records` in `ROS_HOME`.")
    disk_mb: int = setting(
        1000, "Megabytes that the records in the folder may take. The oldest are deleted.", between=(10, 10**7)
    )
    memory_mb: int = setting(
        256, "Megabytes for what waits to be written. Too few make the records shorter.", between=(10, 10**5)
    )
