"""Library settings for our own processes, which must be made before NumPy and OpenCV are imported."""

import os

MAX_SIDE = 8192  # of an image, in pixels


def configure_libraries() -> None:
    # Only torch may use several cores, and it sets its own count.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")
    # A compressed image past our size limit is then refused from its header, before it is decoded.
    os.environ.setdefault("OPENCV_IO_MAX_IMAGE_PIXELS", str(MAX_SIDE**2))
