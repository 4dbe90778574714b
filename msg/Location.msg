# All that the localizer tells the follower about one frame, whatever the state. Internal.

std_msgs/Header header  # the image's
uint32 target_id
uint8 state             # as in TargetBox
bool repeated           # the picture is the same as the one before it
bool unverified         # it is UNCERTAIN only because the verifier has fallen silent
float32 half_view       # radians from the optical axis to the image's nearer side
float64[] mount         # the optical frame in the robot's: a 3x3 rotation by rows, then a position. Empty if unknown

# The rest is filled only while the target is TRACKING.
float32 azimuth         # radians to the left of the optical axis
float32 elevation       # radians above it
float32 range           # metres; 0 if there is none to believe
float32 range_age       # seconds by which the range is older than the image
float32 first_range     # where the range rests on an assumed height, its value when the target was set; otherwise 0
bool rough              # the range rests on the operator's box, which may be too large
bool hidden             # there is no range because something is in front of the target
float32 range_error     # one standard deviation, as a share of the range
float32 verified_age    # seconds since the last frame that the verifier passed; 0 with no verifier
float32 least           # the share of the range that the true one is sure to reach, if the target is a child
string doubt            # why there is no range, or why it is nearer than the configured source says
