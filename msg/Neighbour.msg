# Where a distractor is on one frame. Internal.

uint32 id
uint64 frame
float64[4] box
