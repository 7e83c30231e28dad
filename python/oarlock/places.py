"""Where a tensor's memory is, and where a program runs."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, repr=False)
class CPUPlace:
    def __repr__(self) -> str:
        return "CPUPlace"


@dataclass(frozen=True, repr=False)
class CUDAPlace:
    number: int = 0

    def __post_init__(self) -> None:
        if self.number != 0:
            raise ValueError(
                f"only CUDAPlace(0) can be used, not {self}: choose a GPU with CUDA_VISIBLE_DEVICES"
            )

    def __repr__(self) -> str:
        return f"CUDAPlace({self.number!r})"


Device = str | CPUPlace | CUDAPlace | None


def device_name(device: Device, parameter: str = "device") -> str:
    """Either `cpu` or `cuda`."""
    if device in (None, "cpu", CPUPlace()):
        return "cpu"
    if device in ("cuda", "cuda:0", CUDAPlace()):
        return "cuda"
    raise ValueError(f'`{parameter}` must be "cpu", "cuda", CPUPlace() or CUDAPlace(0), not {device!r}')
