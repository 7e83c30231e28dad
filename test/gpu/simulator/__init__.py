"""A strict stand-in for the CUDA driver, which runs the kernels' own NVVM-level IR on the CPU."""

from simulator.api import Simulator, record_device_code

__all__ = ["Simulator", "record_device_code"]
