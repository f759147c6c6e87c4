"""Random streams, keyed by what they are for and never by a label or a place in the study."""

import hashlib

import numpy as np

PREPARATION = -1
"""The seed of the samples that a world takes once for a study. No replica has it."""

TUNING = 1_000_000
"""The first of the seeds on which parameters are chosen. No study reports on them."""


def stream(seed: int, purpose: str, block: int = 0) -> np.random.Generator:
    """Returns the same generator for the same three keys, and an independent one for any others."""
    entropy = int.from_bytes(stream_entropy(seed, purpose, block))
    return np.random.Generator(np.random.PCG64DXSM(entropy))


def stream_entropy(seed: int, purpose: str, block: int = 0) -> bytes:
    """Returns the 32 bytes that seed a stream, as a number with its highest byte first."""
    return hashlib.sha256(f"{seed}/{block}/{purpose}".encode()).digest()
