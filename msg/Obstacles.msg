# What stands above the floor in one depth image. Internal.

std_msgs/Header header  # the depth image's
float32[] points        # x, y and z of each, in a level frame at the robot's origin
float32[3] origin       # of the camera, in that frame
float32 heading         # of the middle of its view, in radians to the left
float32 half_view       # radians to either side of that
float32 lowest          # the slope of its lowest ray: metres of height for each metre ahead
float32 highest         # and of its highest
float32 floor           # its z; -inf if it is not known
uint32 checksum         # of the depth image, by which the follower notices one that repeats
