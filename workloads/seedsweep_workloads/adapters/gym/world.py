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
    Flag,
    Sources,
    UserError,
    Workload,
    failure_of,
    named_files,
)
from seedsweep_workloads.adapters.classes import ClassSettings
from seedsweep_workloads.adapters.code import PrivateImport, UsersCode
from seedsweep_workloads.adapters.gym.origins import foreign_modules
from seedsweep_workloads.adapters.opened import OpenedFiles
from seedsweep_workloads.online.features import FeatureSet
from seedsweep_workloads.online.workload import (
    Built,
    EpisodicWithoutRegret,
    OnlineWorld,
    require_rounds,
)
from seedsweep_workloads.readers.used_files import UsedFiles


class GymWorld(OnlineWorld):
    """What the two sorts of Gymnasium world share."""

    workload: ClassVar[type[Workload]] = EpisodicWithoutRegret

    @property
    @abstractmethod
    def code(self) -> UsersCode:
        """The user's code behind the environment, if there is any."""

    @property
    def honours_mask(self) -> bool:
        """Whether an `action_mask` limits the choices."""
        return True

    @property
    def scales_numbers(self) -> bool:
        """Whether an observation's numbers are standardised."""
        return True

    @abstractmethod
    def make(self, code: PrivateImport) -> Any:
        """Makes a `gymnasium.Env`, while `code` is running."""

    @abstractmethod
    def files_used(self, opened: OpenedFiles) -> UsedFiles:
        """Returns the data files that it rests on, given those that a sample has opened."""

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
        about = About(self.inputs() | dict(environment.used_files.digests))
        if environment.sample_had_mask:
            about.notes.append(
                "Policies keep to its action_mask. Yours gets it by naming `available` in choose"
            )
        return Built(dict.fromkeys(feature_sets, environment), rounds, about)


class Gym(GymWorld):
    """Any registered Gymnasium environment with discrete actions."""

    id: str = Field(
        description="Such as CartPole-v1, or package:Name-v0 to import its package first."
    )
    options: dict[str, AnyValue] = Field(default={}, description="Arguments for gymnasium.make.")
    action_mask: Flag = Field(
        default=True, description="Whether policies keep to the environment's action_mask."
    )
    scale: Flag = Field(
        default=True, description="Whether an observation's numbers are standardised."
    )

    @property
    def honours_mask(self) -> bool:
        return self.action_mask

    @property
    def scales_numbers(self) -> bool:
        return self.scale

    @cached_property
    def code(self) -> UsersCode:
        """The part that isn't installed. A library is trusted to keep its instances apart."""
        return UsersCode.of("world", Sources.named_in(self._homes), Sources.named_in(self.options))

    def files_used(self, opened: OpenedFiles) -> UsedFiles:
        return (opened | self.code.latest().opened).inputs(named_files(self.options))

    def make(self, code: PrivateImport | None = None) -> Any:
        import gymnasium

        try:
            return gymnasium.make(self.id, **copy.deepcopy(self.options))
        except gymnasium.error.Error as error:
            raise UserError(str(error), "id") from None

    def modules(self) -> Sequence[str]:
        return [__name__, *self._homes, *self.code.named]

    @cached_property
    def _homes(self) -> list[str]:
        """The modules that define it. Gymnasium's own environments go by its version."""
        found = [self.id.rpartition(":")[0]]
        with suppress(Exception), closing(self.make()) as made:  # `build` reports a failure
            found += foreign_modules(made)
        return [name for name in found if name and not name.startswith("gymnasium.")]


class UsersGym(ClassSettings, GymWorld):
    """A user's own subclass of `gymnasium.Env`."""

    role, offered = "world", ()

    @property
    def code(self) -> UsersCode:
        return self._code

    def make(self, code: PrivateImport) -> Any:
        return self.instance(code)
