"""The names and qualities of service that two nodes must agree on."""

from rclpy.qos import DurabilityPolicy, QoSProfile

from ptav_ros.config import Config
from ptav_ros.loop.verifying import MAX_TARGETS

TARGET_BOX = "target_bbox"
TARGET_REGAINED = "target_regained"
TARGET_MASK = "target_mask"
TARGET_POSE = "target_pose"
TARGET_BEARING = "target_bearing"
LOCATION = "localizer/location"
OBSTACLES = "localizer/obstacles"
FOLLOW_STATUS = "follower/status"
FOLLOW_TARGET = "follow_target"
MARKERS = "follower/markers"
TARGET_ESTIMATE = "target_estimate"
HEARTBEAT = "follower/heartbeat"
ENABLE = "follower/enable"
ENABLE_WHILE_HEARD = "follower/enable_while_heard"
CLICK = "target_click"
FRAME_FACTS = "tracker/frame_facts"
OVERLAY = "tracker/overlay"
PORTRAIT = "tracker/portrait"
TARGET = "tracker/target"
SAVE_RECORD = "save_record"
SELECTION = "selector/selection"
PICK = "verifier/pick"
REQUEST = "verifier/request"
FEEDBACK = "verifier/feedback"

#: Only the newest matters, and a node that starts late still gets it.
LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
#: A subscription's queue is shared by all its publishers, so it has room for every tracker's newest request.
FROM_ALL_TRACKERS = QoSProfile(depth=MAX_TARGETS, durability=DurabilityPolicy.TRANSIENT_LOCAL)
FEEDBACK_DEPTH = 2 * MAX_TARGETS


def verifier_name(config: Config) -> str:
    return config.shared_verifier or "verifier"


def at_verifier(config: Config, name: str) -> str:
    """PICK, REQUEST or FEEDBACK, in the namespace of the verifier that a tracker uses."""
    namespace, slash, _ = verifier_name(config).rpartition("/")
    return namespace + slash + name


def info_topic_beside(topic: str) -> str:
    """Where a camera's driver publishes the CameraInfo of an image topic, which must be resolved."""
    raw = topic.removesuffix("/compressed").removesuffix("/compressedDepth")
    return f"{raw.rpartition('/')[0]}/camera_info"
