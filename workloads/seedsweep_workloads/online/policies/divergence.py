"""Stopping a learner whose estimates have run away."""

from seedsweep_workloads.numerics.compiling import compilable

# Rewards are about 1 at most, and a replica has no more rounds than this. Waiting for an overflow
# would let a run that is diverging end with a number.
_LARGEST = 1e12
_DIVERGED = "the policy's estimates have diverged; try a lower learning_rate"


@compilable
def require_bounded(estimate: float) -> None:
    """Raises if a value or a logit is NaN, or larger than any return can be."""
    if not abs(estimate) <= _LARGEST:
        raise FloatingPointError(_DIVERGED)
