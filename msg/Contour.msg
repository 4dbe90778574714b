# One closed polygon of a mask. Internal.

float32[] points  # x, y, x, y, ... in the image's pixels
