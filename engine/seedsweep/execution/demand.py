"""Showing an autoscaler how many more workers a study could use."""

import math
from typing import Any

from ray.util.placement_group import placement_group, remove_placement_group

from seedsweep.execution.nodes import resource_of

_SECONDS_FOR_A_WORKER = 30  # less work than this isn't worth starting one for
_MOST_WORKERS = 2_000  # that one driver can feed


def workers_worth(seconds: float) -> int:
    """Returns how many workers that much work is worth."""
    return min(math.ceil(seconds / _SECONDS_FOR_A_WORKER), _MOST_WORKERS)


class Demand:
    """One device's demand, as a placement group that stays pending and is never used.

    Unlike `request_resources`, it ends with the driver and overrides no other job's. It asks for no
    memory, since an autoscaler may not know a node type's memory until one has started.
    """

    def __init__(self, device: str) -> None:
        self._bundle = {resource_of(device): 1.0}
        self._group: Any = None
        self._workers = 0

    def set(self, workers: int) -> None:
        """Asks for that many workers beyond those that the cluster has room for."""
        if workers == self._workers:
            return
        if self._group:
            remove_placement_group(self._group)
        self._group = placement_group([self._bundle] * workers) if workers else None
        self._workers = workers
