"""The recommending DQN as a study names it, and what it costs."""

from seedsweep_workloads.ranking.model import Cost, DataSize, Model, Task
from seedsweep_workloads.ranking.models.dqn.settings import DQNSettings
from seedsweep_workloads.ranking.models.towers.kinds import Hybrid


class DQN(DQNSettings, Hybrid):
    """Double DQN over hybrid towers: pretrained on the ratings, then on simulated episodes."""

    def cost(self, size: DataSize) -> Cost:
        towers = super().cost(size)
        candidates = min(self.candidates, size.items)
        steps = self.episodes * self.steps
        per_update = 3e-3 + 3e-8 * self.width * self.episode_batch_size * candidates
        seconds = 2 * towers.seconds + steps * (1e-3 + per_update / self.train_every)
        memory = towers.memory
        if self.episodes:
            target_network = 4 * self.width * (size.users + size.items)
            replay_buffer = min(self.buffer_size, steps) * (600 + 4 * candidates)
            batch = 20 * self.width * self.episode_batch_size * candidates
            memory += target_network + replay_buffer + batch
        return Cost(seconds, memory)

    def start(self, task: Task) -> Model:
        from seedsweep_workloads.ranking.models.dqn.training import DQNModel

        return DQNModel(self, task)
