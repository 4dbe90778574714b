# One region of a camera frame, at a resolution of its own. Internal.

float64[4] region  # x, y, width, height in the frame
uint32 width
uint32 height
bool jpeg          # otherwise the data is packed 8-bit BGR
uint8[] data
uint8 role         # what it is for
