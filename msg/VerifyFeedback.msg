# From the verifier to the tracker. Internal.

uint32 target_id
uint64 frame
uint8 verdict
float64[<=4] box  # empty if there is no correction
float32 confidence
View[] views
uint32 interval
string device
float32 rest
Neighbour[] neighbours
Lesson[] lessons
float32[] outline  # x and y of each polygon's corners in turn
uint16[] corner_counts
bool partly_hidden
