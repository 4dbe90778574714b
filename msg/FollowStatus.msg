# What the follower is doing, and why.

uint8 DISABLED=0
uint8 FOLLOWING=1  # which includes standing at the set distance
uint8 SEARCHING=2  # the target is out of sight: it brakes, turns after it, or drives on along its path
uint8 BLOCKED=3    # something is in the way
uint8 NO_INPUT=4   # the images, the range or a sensor are stale or missing
uint8 NO_TARGET=5  # none has been set
uint8 HALTED=6     # it waits to be enabled again

std_msgs/Header header
bool enabled
bool leased           # it stays enabled only while follower/heartbeat is heard
bool moving           # the last command was not zero
uint8 activity
string reason         # the activity and its cause, in plain words
string warning        # what the user should put right, if anything
string lacks          # the sensors that it goes without, and what that costs
float32 distance      # metres from the camera to the target; 0 if that is unknown
float32 set_distance
