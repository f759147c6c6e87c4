"""The cluster's usable nodes, and what they lack."""

import math
from collections.abc import Iterable

import ray

from seedsweep.core import units
from seedsweep.core.cells import CPU


class Nodes:
    """The cluster's live nodes as last seen, less those that can't run this study."""

    def __init__(self) -> None:
        self.unusable: dict[str, str] = {}  # the reason, by the node's id
        self.refresh()

    def refresh(self) -> None:
        """Asks Ray which nodes there are now."""
        self._resources = [
            node["Resources"]
            for node in ray.nodes()
            if node["Alive"] and node["NodeID"] not in self.unusable
        ]
        self._counts = {
            resource: sum(math.floor(node.get(resource, 0)) for node in self._resources)
            for resource in ("CPU", "GPU")
        }

    def count(self, device: str) -> int:
        """Returns how many CPUs or GPUs the usable nodes have."""
        return self._counts[resource_of(device)]

    def are_awaited(self, devices: Iterable[str]) -> bool:
        """Returns whether no node at all has come for the devices, as before an autoscaler acts."""
        return not (self.unusable or any(map(self.count, devices)))

    def exclude(self, node: str, problem: str) -> str:
        """Marks a node as unusable, and returns a sentence that says why."""
        address = next(n["NodeManagerAddress"] for n in ray.nodes() if n["NodeID"] == node)
        self.unusable[node] = f"the node at {address} can't be used: {problem}."
        self.refresh()
        return self.unusable[node]

    def shortage(self, device: str, memory: float) -> str:
        """Returns why no worker with that much memory can start."""
        resource = resource_of(device)
        offers = [node.get("memory", 0) for node in self._resources if node.get(resource)]
        if not offers:
            return next(iter(self.unusable.values()), f"the cluster has no node with a {resource}.")
        if max(offers) < memory:
            largest = units.size(max(offers))
            return f"one needs {units.size(memory)} of memory, and the largest node has {largest}."
        return f"other work holds every {resource}, or the memory beside it."


def resource_of(device: str) -> str:
    """Returns Ray's name for what a device's worker needs."""
    return "CPU" if device == CPU else "GPU"
