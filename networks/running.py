"""What the deep networks share: their device, their precision, and reading their weights safely."""

from __future__ import annotations

import platform
from pathlib import Path
from typing import Any

import numpy as np
import torch

from zonehop.studies.errors import InputError
from zonehop.studies.files import require_checksums


def best_device(name: str | None = None) -> torch.device:
    """The named device, or else CUDA when present."""
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and not torch.cuda.is_available():
        raise InputError("PyTorch finds no CUDA device here; use --device cpu.")
    return device


def cpu_half_precision(device: torch.device, wanted: bool = True) -> torch.autocast:
    """bfloat16 on processors that have it in hardware, as nnU-Net uses float16 on CUDA."""
    native = platform.system() == "Linux" and torch.cpu._is_avx512_bf16_supported()
    return torch.autocast("cpu", torch.bfloat16, enabled=bool(wanted) and native and device.type == "cpu")


def read_checkpoint(path: Path) -> dict[str, Any]:
    """A checkpoint, read without running pickled code. Only the numpy scalars of nnU-Net's logs are allowed."""
    scalar = np.float64(0).__reduce__()[0]
    numpy_scalars: list[Any] = [np.dtype, np.dtypes.Float32DType, np.dtypes.Float64DType, np.dtypes.Int64DType]
    numpy_scalars += [(scalar, f"numpy.{core}.multiarray.scalar") for core in ("core", "_core")]  # numpy 1 and 2
    require_checksums(path)
    try:
        with torch.serialization.safe_globals(numpy_scalars):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:
        raise InputError(f"{path} is damaged or holds more than weights; train or copy it again.") from error
