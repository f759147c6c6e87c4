"""Shards that wait for a worker of their device."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from itertools import chain

from seedsweep.core.shards import Shard


class ShardQueue:
    """A queue of shards for each device."""

    def __init__(self, shards: Iterable[Shard]) -> None:
        self.by_device: dict[str, deque[Shard]] = defaultdict(deque)
        self.replace(shards)

    def __iter__(self) -> Iterator[Shard]:
        return chain.from_iterable(self.by_device.values())

    def __bool__(self) -> bool:
        return any(self.by_device.values())

    def replace(self, shards: Iterable[Shard]) -> None:
        """Makes these the waiting shards, in this order."""
        self.by_device.clear()
        for shard in shards:
            self.by_device[shard.device].append(shard)

    def put_first(self, shards: list[Shard]) -> None:
        """Puts these ahead of the waiting shards, in this order."""
        for shard in reversed(shards):
            self.by_device[shard.device].appendleft(shard)
