"""Where replicas run: on a processor, or on a GPU."""

import os

from seedsweep.core.errors import UserError, unknown

CPU, CUDA = "cpu", "cuda"


def is_gpu_simulated() -> bool:
    """Under Triton's interpreter, the GPU's code runs on the processor, for tests."""
    return os.environ.get("TRITON_INTERPRET") == "1"


def require_known_device(device: str) -> None:
    if device not in (CPU, CUDA):
        raise UserError(unknown("device", device, (CPU, CUDA)))
