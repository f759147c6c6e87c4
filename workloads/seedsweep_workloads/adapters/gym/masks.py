"""Gymnasium's `action_mask`, as the available arms."""

import reprlib
from typing import Any

import numpy as np
from gymnasium import spaces

KEY = "action_mask"


class MaskReader:
    """Keeps an environment's latest mask. It comes in `info`, or as a part of an observation."""

    def __init__(self, env: Any, is_honoured: bool) -> None:
        self.mask = np.ones(env.action_space.n, bool)
        self.has_met_one = False
        self._is_honoured = is_honoured
        space = env.observation_space
        self._is_observed = isinstance(space, spaces.Dict) and KEY in space.spaces

    def read(self, observation: Any, info: Any, has_ended: bool) -> None:
        """Takes what a reset or a step gave. With no mask in it, every arm is available."""
        given = info.get(KEY) if info else None
        if given is None and self._is_observed:
            given = observation[KEY]
        if given is not None and self._is_honoured:
            self._take(given.tolist() if hasattr(given, "tolist") else given, has_ended)
        elif self.has_met_one:
            self.mask.fill(True)

    def _take(self, values: Any, has_ended: bool) -> None:
        self.has_met_one = True
        fits = isinstance(values, list | tuple) and len(values) == len(self.mask)
        if not (fits and values.count(0) + values.count(1) == len(values)):
            raise ValueError(
                f"the environment gave the action_mask {reprlib.repr(values)}. It should have a 0 "
                f"or a 1 for each of the {len(self.mask):,} actions"
            )
        if any(values):
            self.mask[:] = values
        elif has_ended:  # no choice follows, but a time limit's next state still needs a value
            self.mask.fill(True)
        else:
            raise ValueError("the environment's action_mask allows no action, in mid-episode")
