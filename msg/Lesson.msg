# One thing that the verifier has learned of a target, which the tracker keeps for it. Internal.

uint32 slot
uint8[] data  # empty to clear the slot
