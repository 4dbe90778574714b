"""From boxes to a bearing and a range, and from those to velocity commands. Nothing here knows ROS or a clock."""
