"""The six trackers of the two papers."""
