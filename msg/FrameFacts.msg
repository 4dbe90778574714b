# What the tracker knows of one frame besides the box. It is sent just before that frame's TargetBox. Internal.

std_msgs/Header header  # the image's
uint32 width
uint32 height
bool repeated  # the picture is the same as the one before it
float32 scale  # how much the target has grown in the image since it was set, by the fast tracker alone; 0 if it measures no scale
