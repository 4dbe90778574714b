# Where the target is in one camera frame.

uint8 IDLE=0       # no target has been set
uint8 TRACKING=1   # the box is the target
uint8 UNCERTAIN=2  # the box is a best guess: do not advance on it
uint8 LOST=3       # there is no box; the search goes on

std_msgs/Header header  # the image's
uint32 target_id        # changes whenever a target is set; 0 when IDLE
uint8 state

# In pixels, from the image's top left corner. All 0 when IDLE or LOST.
float32 center_x
float32 center_y
float32 width
float32 height

float32 confidence                      # the chance that the box is on the target
builtin_interfaces/Time verified_stamp  # of the last frame that the verifier passed; 0 if there is none
