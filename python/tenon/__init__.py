"""Tenon: a neural-network inference runtime that runs ONNX models."""

from tenon._core import (
    Error,
    ExchangeError,
    Model,
    Runner,
    Step,
    Tensor,
    ValueInfo,
    __version__,
    from_dlpack,
    instruction_set,
)

__all__ = [
    "Error",
    "ExchangeError",
    "Model",
    "Runner",
    "Step",
    "Tensor",
    "ValueInfo",
    "__version__",
    "from_dlpack",
    "instruction_set",
]
