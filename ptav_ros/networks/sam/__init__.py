"""SAM 2.1's four networks, on a small window or on a central crop of it. Feature maps are rows x columns x channels."""
