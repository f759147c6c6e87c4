import signal

from harness import plan_of
from seedsweep.core.shards import Shard
from seedsweep.execution.ray_patches import sigterm_blocked
from seedsweep.execution.worker import events


def is_blocked():
    return signal.SIGTERM in signal.pthread_sigmask(signal.SIG_BLOCK, [])


def test_a_shard_runs_free_of_the_block_that_shields_rays_processes_from_sigterm():
    plan = plan_of(world="linear", rounds=5, policies=["random"])
    with sigterm_blocked():
        assert is_blocked()
        next(events(plan.experiments["linear"], Shard(tuple(plan.estimates), range(1)), 9))
        assert not is_blocked()
