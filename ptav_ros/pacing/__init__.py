"""Update pacing (Gao et al.): of several trajectories that stop learning at different times, keep the most robust."""
