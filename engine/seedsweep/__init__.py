"""Compare recommendation policies over many seeds, with confidence intervals."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from seedsweep.core.errors import UserError

if TYPE_CHECKING:
    from seedsweep.api import ReplicasFailed, check, generate, run
    from seedsweep.results import Results, open

__all__ = ["ReplicasFailed", "Results", "UserError", "check", "generate", "open", "run"]


def __getattr__(name: str) -> Any:
    """Imports a public name when it is first used, since workers and `--help` need none."""
    if name not in __all__:
        raise AttributeError(f"module 'seedsweep' has no attribute {name!r}")
    module = "seedsweep.results" if name in ("open", "Results") else "seedsweep.api"
    return getattr(import_module(module), name)
