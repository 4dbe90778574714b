"""MAVLink, with no ROS and no clock: a tracking camera for a ground station, and setpoints for an autopilot."""
