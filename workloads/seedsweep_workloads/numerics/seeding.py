"""The global generators, for users' code that draws from them."""

import random
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext

import numpy as np

from seedsweep.interface import Policy, stream
from seedsweep_workloads.numerics.compiling import compiled

AnyGenerator = np.random.BitGenerator | random.Random

ADVICE = (
    "Draw from `rng` or from the global generators, and use no clock, no object's id, no "
    "random.Random() without a seed, and no state that a library or a file keeps."
)


def number_for(seed: int, purpose: str, block: int) -> int:
    """Returns the number with which the global generators are seeded for one block."""
    return int(stream(seed, f"globals of {purpose}", block).integers(1 << 32))


@contextmanager
def seeded_globals(seed: int, purpose: str, block: int) -> Iterator[None]:
    """Lends users' code the global generators, seeded for this replica, and then restores them.

    Meanwhile a NumPy generator made without a seed takes one from them, not from the system.
    """
    seeding = vars(np.random.bit_generator)
    with ExitStack() as restoring:
        restoring.callback(random.setstate, random.getstate())
        restoring.callback(np.random.set_state, np.random.get_state())  # noqa: NPY002
        if torch := sys.modules.get("torch"):
            restoring.callback(torch.set_rng_state, torch.get_rng_state())
        restoring.callback(seeding.update, randbits=seeding["randbits"])
        seeding["randbits"] = random.getrandbits
        seed_globals(number_for(seed, purpose, block))
        yield


def seeded_unless_built_in(policy: Policy, seed: int, block: int) -> AbstractContextManager[None]:
    """Seeds the global generators for a plug-in or a subclass. Built-in policies never use them."""
    if policy.is_built_in:
        return nullcontext()
    return seeded_globals(seed, "policy", block)


def seed_globals(number: int) -> None:
    """Seeds the global generators of Python, NumPy and, if it is loaded, PyTorch."""
    random.seed(number)
    np.random.seed(number)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.default_generator.manual_seed(number)


@compiled
def seed_compiled_code(number: int) -> None:
    """Seeds Numba's two global generators, differently, or both would give the same numbers."""
    random.seed(number ^ 0x55555555)
    np.random.seed(number)  # noqa: NPY002


def reseed(generator: AnyGenerator, number: int, place: int) -> None:
    """Seeds one of the generators that a user's module or class holds."""
    if isinstance(generator, random.Random):
        generator.seed(f"{number}/{place}")
    else:
        generator.state = type(generator)([number, place]).state
