"""Gymnasium environments for the tests of policies that look ahead."""

import gymnasium
import numpy as np


class Corridor(gymnasium.Env):
    """Noisy steps whose episodes end or run out of time. It fails on an action that it has masked.

    Its last action is only allowed late in an episode, and no action is allowed after one.
    """

    action_space = gymnasium.spaces.Discrete(4, start=1)
    observation_space = gymnasium.spaces.Box(-np.inf, np.inf, (3,), np.float64)

    def __init__(self, ending=0.1, limit=9, is_coarse=False):
        """If it `is_coarse`, observations repeat, with the same mask or another."""
        self.ending, self.limit, self.seen = ending, limit, np.sign if is_coarse else np.asarray

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.place, self.steps = self.np_random.normal(size=3), 0
        return self.seen(self.place), self.info(terminal=False)

    def step(self, action):
        assert self.mask[action - 1]
        reward = self.place[action % 3] + action / 4
        self.place, self.steps = 0.7 * self.place + self.np_random.normal(size=3), self.steps + 1
        terminal = self.np_random.random() < self.ending
        return (
            self.seen(self.place),
            reward,
            terminal,
            self.steps == self.limit,
            self.info(terminal),
        )

    def info(self, terminal):
        self.mask = np.array([*(self.place > -0.3), self.steps > 5], np.int8)
        self.mask[self.place.argmax()] = 1
        return {"action_mask": 0 * self.mask if terminal else self.mask}


class Salaried(gymnasium.Env):
    """One endless episode, in which every action pays 10 and may pay 1 more."""

    action_space, observation_space = gymnasium.spaces.Discrete(3), gymnasium.spaces.Discrete(1)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return 0, {}

    def step(self, action):
        return 0, 10 + (self.np_random.random() < 0.2 + 0.3 * action), False, False, {}
