"""How many replicas a GPU runs at once. It can't depend on the GPU, or results would too."""

from seedsweep.interface import is_gpu_simulated

_MOST, _MOST_SIMULATED = 2_048, 3
_DEVICE_MEMORY, _HOST_MEMORY = 12e9, 3e9


def gpu_stack(device_bytes: float, host_bytes: float) -> int:
    """From what one replica needs of each memory."""
    most = _MOST_SIMULATED if is_gpu_simulated() else _MOST
    return max(1, int(min(most, _DEVICE_MEMORY / device_bytes, _HOST_MEMORY / host_bytes)))
