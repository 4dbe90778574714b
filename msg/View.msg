# A window that the verifier wants in its next request. Internal.

float64[4] region
uint32 width
uint32 height
bool follows  # the region is measured from the centre of the tracker's box
uint8 role    # what the window is for
