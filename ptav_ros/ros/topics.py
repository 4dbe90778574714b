"""The names and qualities of service that two nodes must agree on."""

from rclpy.qos import DurabilityPolicy, QoSProfile

TARGET_BOX = "target_bbox"
TARGET_POSE = "target_pose"
TARGET_BEARING = "target_bearing"
CLICK = "target_click"
FRAME_FACTS = "tracker/frame_facts"
IMAGE_SIZE = "tracker/image_size"
SELECTION = "selector/selection"
PICK = "verifier/pick"
REQUEST = "verifier/request"
FEEDBACK = "verifier/feedback"

#: Only the newest matters, and a node that starts late still gets it.
LATEST = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
