"""Where NVIDIA's tools and libraries may be installed."""

from __future__ import annotations

import os
import sys
from pathlib import Path


def named_roots() -> list[Path]:
    """The toolkits that the environment names."""
    return [Path(root) for name in ("CUDA_HOME", "CUDA_PATH") if (root := os.environ.get(name))]


def usual_roots() -> list[Path]:
    """NVIDIA's wheels, newest CUDA first, then the toolkit's default place."""
    wheels = [Path(folder, "nvidia") for folder in sys.path if folder]
    return [
        *(wheel / name for name in ("cu13", "cuda_nvcc", "cuda_cupti") for wheel in wheels),
        Path("/usr/local/cuda"),
    ]
