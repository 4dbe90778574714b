# From the tracker to the page: all that is drawn over one frame. Internal.

TargetBox target
Contour[] outline
Neighbour[] neighbours
