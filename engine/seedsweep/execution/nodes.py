"""The cluster's usable nodes, and what they lack."""

import math

import ray

from seedsweep.core import units
from seedsweep.core.cells import CPU


class Nodes:
    def __init__(self) -> None:
        self.unusable: dict[str, str] = {}  # the reason, by the node's id
        self.look()

    def look(self) -> None:
        usable = (n for n in ray.nodes() if n["Alive"] and n["NodeID"] not in self.unusable)
        self._resources = [node["Resources"] for node in usable]
        self._counts = {
            unit: sum(math.floor(node.get(unit, 0)) for node in self._resources)
            for unit in ("CPU", "GPU")
        }

    def count(self, device: str) -> int:
        return self._counts[_unit(device)]

    def exclude(self, node: str, problem: str) -> str:
        """Returns what to say of it."""
        address = next(n["NodeManagerAddress"] for n in ray.nodes() if n["NodeID"] == node)
        self.unusable[node] = f"the node at {address} can't be used: {problem}."
        self.look()
        return self.unusable[node]

    def lack(self, device: str, memory: float) -> str:
        """Why no worker with that much memory can start."""
        unit = _unit(device)
        offers = [node.get("memory", 0) for node in self._resources if node.get(unit)]
        if not offers:
            return next(iter(self.unusable.values()), f"the cluster has no node with a {unit}.")
        if max(offers) < memory:
            largest = units.size(max(offers))
            return f"one needs {units.size(memory)} of memory, and the largest node has {largest}."
        return f"other work holds every {unit}, or the memory beside it."


def _unit(device: str) -> str:
    return "CPU" if device == CPU else "GPU"
