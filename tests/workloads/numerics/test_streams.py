"""Many seeds' streams at once are the engine's own, which NumPy seeds."""

import numpy as np
import pytest

from seedsweep.interface import PREPARATION, TUNING, stream
from seedsweep_workloads.numerics import streams
from seedsweep_workloads.numerics.counters import keys


def test_streams_and_keys_are_those_of_each_seed_alone():
    seeds = (*range(300), PREPARATION, TUNING)
    alone = [stream(seed, "any purpose") for seed in seeds]
    together = streams.streams(seeds, "any purpose")
    assert [bits.state for bits in together] == [rng.bit_generator.state for rng in alone]
    assert keys(seeds, "any purpose").tolist() == [rng.integers(1 << 63) for rng in alone]


@pytest.mark.parametrize("zeros", [4, 8, 20, 32])
def test_so_is_a_stream_whose_entropy_starts_with_zeros(zeros, monkeypatch):
    entropy = bytes(zeros) + bytes(range(200, 232 - zeros))
    monkeypatch.setattr(streams, "stream_entropy", lambda *_: entropy)
    (bits,) = streams.streams([0], "rare")
    assert bits.state == np.random.PCG64DXSM(int.from_bytes(entropy)).state
