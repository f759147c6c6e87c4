"""The base classes of what a study names with `kind`."""

import inspect
from collections.abc import Sequence
from pathlib import Path
from typing import ClassVar

from seedsweep.core.errors import UserError
from seedsweep.core.files import file_digests, named_files
from seedsweep.core.packages import is_ours
from seedsweep.core.settings import Settings
from seedsweep.core.sources import Sources


class Kind(Settings):
    """A world or a policy, with its settings as fields."""

    @property
    def is_built_in(self) -> bool:
        """Whether it ships with seedsweep, and so is no plug-in, subclass or user's class."""
        return is_ours(type(self).__module__)

    def modules(self) -> Sequence[str]:
        """Returns the modules whose code, with all that they import, decides its results."""
        modules = [type(self).__module__]
        if not self.is_built_in:
            modules += Sources.named_in(dict(self))
        return modules

    def inputs(self) -> dict[str, str]:
        """Returns the SHA-256 of each file that its settings name.

        A built-in kind has none here: it lists the files that it has read in its `About`.
        """
        if self.is_built_in:
            return {}
        return file_digests(named_files(dict(self), [Path(inspect.getfile(type(self))).parent]))

    def refuse_uncalled(self, entry: str, *methods: str) -> None:
        """Refuses a subclass that adds one of `methods` and doesn't override `entry`.

        A built-in kind runs through `entry` alone, so the new method would be ignored.
        """
        for base in type(self).__mro__:
            if entry in vars(base):
                return
            if added := [name for name in methods if name in vars(base)]:
                raise UserError(
                    f"{base.__name__}.{added[0]} would never be called: the built-in kind that it "
                    "extends doesn't run through such a method. Write a class that extends none.",
                    "kind",
                )


class Policy(Kind):
    """A policy's settings. Its workload says what else it must provide."""

    group: ClassVar[str]  # the entry-point group of policies of this sort
