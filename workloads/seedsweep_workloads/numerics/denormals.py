"""Keeping PyTorch's arithmetic away from denormal numbers, which some CPUs handle very slowly."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


@contextmanager
def without_denormals() -> Iterator[None]:
    """Flushes them to zero meanwhile. An idle unit's moments in Adam would decay into them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)
