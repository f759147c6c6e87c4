"""Random streams, keyed by what they are for and never by a label or a place in the study."""

import hashlib

import numpy as np

PREPARATION = -1
"""The seed of the samples that a world takes once for a study. No replica has it."""

TUNING = 1_000_000
"""The first of the seeds on which parameters are chosen. No study reports on them."""


def stream(seed: int, purpose: str, block: int = 0) -> np.random.Generator:
    """Returns the same generator for the same three keys, and an independent one for any others."""
    key = hashlib.sha256(f"{seed}/{block}/{purpose}".encode()).digest()
    return np.random.Generator(np.random.PCG64DXSM(int.from_bytes(key)))
