"""Runs and times compiled programs on a GPU. The driver is loaded at first use."""

from cake.runtime.device import Device, devices, driver_version, reset_persisting_l2, synchronize
from cake.runtime.memory import DeviceArray, numpy_dtype
from cake.runtime.program import Program
from cake.runtime.timing import Activity, Recorder, Timing, cupti_version

__all__ = [
    "Activity",
    "Device",
    "DeviceArray",
    "Program",
    "Recorder",
    "Timing",
    "cupti_version",
    "devices",
    "driver_version",
    "numpy_dtype",
    "reset_persisting_l2",
    "synchronize",
]
