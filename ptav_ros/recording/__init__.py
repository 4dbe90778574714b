"""Records of the seconds around a moment: what is kept for them, their files, and their replay. It knows no ROS."""
