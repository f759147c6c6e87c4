"""The parameters of the recommending DQN. It learns in `neural/`, which needs PyTorch."""

from pydantic import Field

from seedsweep.interface import Flag, Whole
from seedsweep_workloads.ranking.model import Cost, Model, Shape, Task
from seedsweep_workloads.ranking.models.towers.settings import Hybrid


class DQN(Hybrid):
    """Double DQN over hybrid towers: pretrained on the ratings, then on simulated episodes."""

    episodes: Whole = Field(default=1_000, ge=0)
    steps: Whole = Field(default=10, ge=1)
    candidates: Whole = Field(default=100, ge=2)
    hide: float = Field(default=0.2, gt=0, le=1)
    epsilon: float = Field(default=0.1, ge=0, le=1)
    gamma: float = Field(default=0.5, ge=0, le=1)
    double: Flag = True
    target_every: Whole = Field(default=1_000, ge=1)
    train_every: Whole = Field(default=4, ge=1)
    buffer_size: Whole = Field(default=10_000, ge=1, le=10**18)
    episode_batch_size: Whole = Field(default=64, ge=1)
    episode_learning_rate: float = Field(default=1e-4, gt=0)

    def cost(self, shape: Shape) -> Cost:
        seconds, memory = super().cost(shape)
        candidates, steps = min(self.candidates, shape.items), self.episodes * self.steps
        update = 3e-3 + 3e-8 * self.width * self.episode_batch_size * candidates
        target = 4 * self.width * (shape.users + shape.items)
        replay = min(self.buffer_size, steps) * (600 + 4 * candidates)
        batch = 20 * self.width * self.episode_batch_size * candidates
        return Cost(
            2 * seconds + steps * (1e-3 + update / self.train_every),
            memory + bool(self.episodes) * (target + replay + batch),
        )

    def start(self, task: Task) -> Model:
        from seedsweep_workloads.ranking.models.dqn.training import QModel

        return QModel(self, task)
