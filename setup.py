"""The pip route: runs the same CMake build as colcon, and packs its output into a wheel. colcon ignores this file."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext


class BuildWithCMake(build_ext):
    def run(self) -> None:
        import ament_package

        # pip's isolated build environment holds the ROS wheels, somewhere other than sys.prefix.
        ros = next(path for path in Path(ament_package.__file__).parents if (path / "share/ament_cmake").is_dir())
        build = Path(self.build_temp).resolve()
        stage = build / "stage"
        shutil.rmtree(build, ignore_errors=True)  # An earlier build's cache names an environment that is gone.
        options = {
            "CMAKE_INSTALL_PREFIX": stage,
            "CMAKE_PREFIX_PATH": ros,
            "Python3_EXECUTABLE": sys.executable,
            "CMAKE_BUILD_TYPE": "Release",
            "BUILD_TESTING": "OFF",
        }
        for arguments in (
            ["-S", ".", "-B", build, *(f"-D{name}={value}" for name, value in options.items())],
            ["--build", build, "--parallel", str(os.cpu_count())],
            ["--install", build],
        ):
            subprocess.run(["cmake", *arguments], env={**os.environ, "AMENT_PREFIX_PATH": str(ros)}, check=True)
        package = next(stage.glob("**/*-packages/ptav_ros"))
        clutter = shutil.ignore_patterns("__pycache__", "*.c")
        shutil.copytree(package, Path(self.build_lib, "ptav_ros"), ignore=clutter, dirs_exist_ok=True)
        for pattern in ("lib/*.so", "lib/ptav_ros/*", "share/**/*"):
            files = filter(Path.is_file, stage.glob(pattern))
            self.distribution.data_files += [(str(file.parent.relative_to(stage)), [str(file)]) for file in files]


setup(
    ext_modules=[Extension("ptav_ros._interfaces", [])],
    cmdclass={"build_ext": BuildWithCMake},
    data_files=[("share/ament_index/resource_index/packages", ["resource/ptav_ros"])],
)
