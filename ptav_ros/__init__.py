"""Parallel tracking and verifying for ROS 2."""

import pkgutil

# Lets a checkout see the installed, generated `ptav_ros.msg` and `ptav_ros.srv`.
__path__ = pkgutil.extend_path(__path__, __name__)
