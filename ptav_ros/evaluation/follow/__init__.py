"""`ptav bench follow`: the follower in closed loop, on every scenario."""
