"""The settings of a Gymnasium world: one that is registered, or a user's own class."""

import copy
from abc import abstractmethod
from collections.abc import Sequence
from contextlib import closing, suppress
from functools import cached_property
from importlib.util import find_spec
from typing import Any, ClassVar

from pydantic import Field

from seedsweep.interface import (
    About,
    AnyValue,
    Sources,
    UserError,
    Workload,
    failure_of,
    named_files,
)
from seedsweep_workloads.adapters.classes import Own
from seedsweep_workloads.adapters.code import Code, Import
from seedsweep_workloads.adapters.opened import Opened
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.workload import (
    Built,
    EpisodicWithoutRegret,
    OnlineWorld,
    require_rounds,
)
from seedsweep_workloads.readers.used_files import UsedFiles


class GymWorld(OnlineWorld):
    workload: ClassVar[type[Workload]] = EpisodicWithoutRegret

    @property
    @abstractmethod
    def code(self) -> Code: ...

    @abstractmethod
    def make(self, code: Import) -> Any:
        """While `code` is running."""

    @abstractmethod
    def files_used(self, opened: Opened) -> UsedFiles: ...

    def build(self, feature_sets: Sequence[FeatureSet], rounds: int | None) -> Built:
        rounds = require_rounds(rounds)
        if not find_spec("gymnasium"):
            raise UserError("this world needs Gymnasium: pip install gymnasium")
        from seedsweep_workloads.adapters.gym.environment import GymEnvironment

        try:
            environment = GymEnvironment(self)
        except UserError:
            raise
        except Exception as error:
            raise UserError(f"the environment failed: {failure_of(error)}") from None
        return Built(
            dict.fromkeys(feature_sets, environment),
            rounds,
            About(self.inputs() | dict(environment.used_files.digests)),
        )


class Gym(GymWorld):
    """Any registered Gymnasium environment with discrete actions."""

    id: str
    options: dict[str, AnyValue] = Field(default={})

    @cached_property
    def code(self) -> Code:
        """Only what isn't installed. A library is trusted to keep its instances apart."""
        return Code.of("world", Sources.named_in(self._homes), Sources.named_in(self.options))

    def files_used(self, opened: Opened) -> UsedFiles:
        return (opened | self.code.latest().opened).inputs(named_files(self.options))

    def make(self, code: Import | None = None) -> Any:
        import gymnasium

        try:
            return gymnasium.make(self.id, **copy.deepcopy(self.options))
        except gymnasium.error.Error as error:
            raise UserError(str(error), "id") from None

    def modules(self) -> Sequence[str]:
        return [__name__, *self._homes, *self.code.named]

    @cached_property
    def _homes(self) -> list[str]:
        """Gymnasium's own environments go by its version."""
        found = [self.id.rpartition(":")[0]]
        with suppress(Exception), closing(self.make()) as made:  # `build` reports a failure
            found.append(type(made.unwrapped).__module__)
        return [name for name in found if name and not name.startswith("gymnasium.")]


class OwnGym(Own, GymWorld):
    role, offered = "world", ()

    @property
    def code(self) -> Code:
        return self._code

    def make(self, code: Import) -> Any:
        return self.instance(code)
