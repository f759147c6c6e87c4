"""The base classes of what a study names with `kind`."""

import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from seedsweep.core.errors import UserError
from seedsweep.core.files import file_digests, named_files, texts_in
from seedsweep.core.packages import is_ours
from seedsweep.core.settings import Settings
from seedsweep.core.sources import named_modules


class Kind(Settings):
    def modules(self) -> Sequence[str]:
        """Those whose code, with all that they import, decides its results."""
        own = type(self).__module__
        return [own] if is_ours(own) else [own, *named_modules(texts_in(dict(self)))]

    def inputs(self) -> dict[str, str]:
        """The SHA-256 of each file that its parameters name, if it doesn't say so in `About`."""
        if is_ours(type(self).__module__):
            return {}
        return file_digests(named_files(dict(self), [Path(inspect.getfile(type(self))).parent]))

    def refuse_uncalled(self, entry: str, *methods: str) -> None:
        """It runs through its method `entry`, which knows of no `methods` that a subclass adds."""
        for base in itertools.takewhile(lambda base: entry not in vars(base), type(self).__mro__):
            if added := [name for name in methods if name in vars(base)]:
                raise UserError(
                    f"{base.__name__}.{added[0]} would never be called: the built-in kind that it "
                    "extends doesn't run through such a method. Write a class that extends none.",
                    "kind",
                )


class Policy(Kind):
    """A policy's parameters. Its workload says what else it must provide."""

    def contract(self) -> Iterator[tuple[str, Callable[[], object]]]:
        """What must be true of it, each with a test that raises if it isn't."""
        raise UserError("there is nothing to check of this sort of policy.")
