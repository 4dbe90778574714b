# From the tracker to the verifier. Internal.

uint32 target_id
uint64 frame
float64 time
float64[4] box
float64[4] bounds
Window[] windows
bool introduces  # this is the frame on which the target was set
bool lost        # the box does not continue a held track

# loop/messages.py explains these.
float64 unverified_for
float32 weakest_match
float64 scale
float64[2] camera
bool confirmed
bool refused
Neighbour[] neighbours
Lesson[] lessons
