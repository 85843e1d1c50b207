"""Where NVIDIA's tools and libraries may be installed."""

from __future__ import annotations

import os
import sys
from pathlib import Path

DEFAULT_ROOT = Path("/usr/local/cuda")


def named_roots() -> list[Path]:
    """The toolkits that the environment names."""
    return [Path(root) for name in ("CUDA_HOME", "CUDA_PATH") if (root := os.environ.get(name))]


def wheel_roots() -> list[Path]:
    """Where NVIDIA's wheels would be, newest CUDA first."""
    wheels = [Path(folder, "nvidia") for folder in sys.path if folder]
    return [wheel / name for name in ("cu13", "cuda_nvcc", "cuda_cupti") for wheel in wheels]


def usual_roots() -> list[Path]:
    return [*wheel_roots(), DEFAULT_ROOT]
