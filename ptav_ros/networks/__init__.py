"""The pretrained networks and the engines that run them, behind the two interfaces in `interfaces`."""

import os

# ONNX Runtime's wheels send usage reports to Microsoft unless this is set before they are imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
