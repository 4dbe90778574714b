"""The 3D scenes. Only `renderer` and `stage` need MuJoCo."""
