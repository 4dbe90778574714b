# From the selector to the tracker: where the most robust trajectory is on one frame. Internal.

uint32 target_id
builtin_interfaces/Time stamp
float64[4] box
