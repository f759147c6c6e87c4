"""What the policy gradients share: a softmax policy π, a state value V, and a step for each.

Each method says when to update, on which of the rollout's steps, and with what weight on each.
An update goes: `select` a batch of steps, evaluate a network on it, and improve that network.
"""

import math
from typing import Annotated, Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from seedsweep.interface import Flag, Several, UserError, Whole, count, stream
from seedsweep_workloads.numerics.arrays import Booleans, Floats, Integers
from seedsweep_workloads.numerics.compiling import compilable, subroutine
from seedsweep_workloads.numerics.network import (
    new_network,
    orthogonal_layers,
    predict,
    predict_batch,
    weight_count,
)
from seedsweep_workloads.numerics.simd import (
    LINE,
    aligned_zeros,
    padded,
)
from seedsweep_workloads.numerics.training import Trainer, new_trainer, train
from seedsweep_workloads.online.availability import fill_mask
from seedsweep_workloads.online.policies.choosing import draw_arm
from seedsweep_workloads.online.policies.divergence import require_bounded
from seedsweep_workloads.online.policies.repeats import Repeats, find_originals, no_repeats, select
from seedsweep_workloads.online.policies.rollout import (
    Rollout,
    append,
    empty_rollout,
    find_advantages,
    normalise,
)
from seedsweep_workloads.online.policies.schedules import Schedule, annealed, value_after
from seedsweep_workloads.online.policies.softmax import softmax
from seedsweep_workloads.online.policy import Cost, OnlinePolicy, Problem
from seedsweep_workloads.online.protocol import Choice, Feedback, Observation

_LAST_GAIN = 0.01  # so that π starts nearly uniform, and V too flat to drown small rewards
_EMBEDDING = 0.7  # the standard deviation that the categories give a unit of the first layer
_FEWEST_UPDATES = 50  # for which a default rollout is shortened

# Settings whose defaults differ among the methods
LearningRate = Annotated[float, Field(gt=0, description="Adam's step size, for both networks.")]
Entropy = Annotated[float, Field(ge=0, description="β: the weight of the entropy bonus.")]
Lambda = Annotated[float, Field(ge=0, le=1, description="λ: how far an advantage looks ahead.")]


def rollout_setting(usual: int, meaning: str = "Steps between updates.") -> Any:
    """Returns the field `rollout`, for a method with that `usual_rollout`."""
    return Field(
        default=None, ge=1, description=f"{meaning} By default {usual}, or fewer in a short run."
    )


class ActorCritic(NamedTuple):
    """Two tanh networks, and the rollout that they learn from."""

    rollout_steps: int
    gamma: float
    gae_lambda: float
    entropy: Schedule
    normalise: bool
    learning_rate: Schedule
    learnt: Integers  # [1]: the steps of earlier rollouts
    advantage_moments: Floats  # [3], for `normalise`
    actor: Trainer  # its outputs are the logits of π
    critic: Trainer
    rollout: Rollout
    repeats: Repeats  # a batch has a row for each distinct observation among its steps
    in_order: Integers  # the rollout's rows
    # Room to work in
    mask: Booleans  # of a batch of one
    probabilities: Floats  # [rows of a batch, padded arms]


class ActorCriticPolicy(OnlinePolicy):
    """The settings of a policy that learns an `ActorCritic`."""

    usual_rollout: ClassVar[int]

    hidden: Several[Annotated[Whole, Field(ge=1)]] = Field(
        default=[64, 64],
        max_length=16,
        description="The widths of each network's hidden layers. [] is a linear model.",
    )
    learning_rate: LearningRate
    anneal: Flag = Field(default=True, description="Whether that falls to 0 over the rounds.")
    rollout: Whole | None
    gamma: float = Field(default=0.99, ge=0, le=1, description="γ: the discount.")
    entropy: Entropy
    anneal_entropy: Flag = Field(default=True, description="Whether β falls to 0 over the rounds.")
    normalise: Flag = Field(
        default=True, description="Whether advantages are standardised by the recent ones."
    )
    max_grad_norm: float = Field(
        default=0.5, gt=0, description="A network's gradient is scaled down to this length."
    )

    def require_fit(self, problem: Problem) -> None:
        if self.rollout and self.rollout >= problem.learnt:
            raise UserError(
                f"a rollout of {self.rollout:,} steps would end too late to matter, as a replica "
                f"learns from {count(problem.learnt, 'round')}. Use a shorter one, or more rounds.",
                "rollout",
            )

    def rollout_steps(self, problem: Problem) -> int:
        """Returns the steps between updates."""
        return self.rollout or min(self.usual_rollout, max(8, problem.rounds // _FEWEST_UPDATES))

    def capacity(self, problem: Problem) -> int:
        """Returns the most steps that a rollout may have."""
        return self.rollout_steps(problem)

    def passes(self) -> tuple[int, int]:
        """Returns how often it goes through a rollout, and in how many updates each time."""
        return 1, 1

    def cost(self, problem: Problem) -> Cost:
        widths = [padded(width, LINE) for width in (problem.dim, *self.hidden, problem.arms)]
        weights, (epochs, updates) = 2 * weight_count(widths), self.passes()
        choice = 2e-7 + 3e-11 * weights
        step = 3e-11 * weights + 1e-8 * problem.arms
        adam = 3e-10 * weights * updates / self.rollout_steps(problem)
        floats = 5 * weights + self.capacity(problem) * (4 * sum(widths) + 3 * widths[0])
        return Cost(choice + epochs * (step + adam), 4 * floats)

    def model(self, problem: Problem, seed: int, gae_lambda: float) -> ActorCritic:
        """Returns networks that have learnt nothing."""
        rows = self.capacity(problem)
        rollout = empty_rollout(rows, problem)
        return ActorCritic(
            self.rollout_steps(problem),
            self.gamma,
            gae_lambda,
            annealed(self.entropy, self.anneal_entropy, problem),
            self.normalise,
            annealed(self.learning_rate, self.anneal, problem),
            learnt=np.zeros(1, np.int64),
            advantage_moments=np.zeros(3),
            actor=self._trainer(problem, problem.arms, stream(seed, "actor")),
            critic=self._trainer(problem, 1, stream(seed, "critic")),
            rollout=rollout,
            repeats=no_repeats(rollout.contexts),
            in_order=np.arange(rows),
            mask=np.zeros((1, problem.mask_columns), bool),
            probabilities=aligned_zeros(rows, padded(problem.arms)),
        )

    def _trainer(self, problem: Problem, outputs: int, rng: np.random.Generator) -> Trainer:
        layers = list(orthogonal_layers([problem.dim, *self.hidden, outputs], rng, _LAST_GAIN))
        # Only one of a category's columns is ever 1, so its levels would all look nearly alike to
        # the network. It would learn to shun an arm everywhere for what that did in a few states.
        if self.hidden:
            matrix = layers[0][1:]  # below the biases
            for columns in problem.one_hot:
                deviation = _EMBEDDING / math.sqrt(len(problem.one_hot))
                matrix[columns] = rng.normal(0, deviation, matrix[columns].shape)
        network = new_network(layers, self.capacity(problem), is_tanh=True)
        return new_trainer(network, self.max_grad_norm)


@compilable
def choose(model: ActorCritic, observation: Observation, rng: np.random.Generator) -> Choice:
    """Draws an arm from π."""
    network = model.actor.network
    fill_mask(observation.available, model.mask[0])
    predict(network, observation.context)
    softmax(network, model.mask, model.in_order[:1], model.probabilities)
    return draw_arm(model.probabilities[0, : network.widths[-1]], observation.available, rng)


@compilable
def record(model: ActorCritic, feedback: Feedback) -> None:
    """Adds a step to the rollout. One that is cut off, but not terminal, gets V(s') to go on."""
    row = append(model.rollout, feedback)
    if model.rollout.is_last[row] and not feedback.terminal:
        predict(model.critic.network, feedback.next_observation.context)
        model.rollout.next_values[row] = model.critic.network.outputs[0, 0]


@subroutine
def learn_once(model: ActorCritic) -> None:
    """Takes one step for each network on the whole rollout, with its advantages as the weights."""
    score_rollout(model)
    rows = model.in_order[: model.rollout.length[0]]
    improve_critic(model, rows)  # which `score_rollout` has just evaluated
    evaluate_actor(model)
    improve_actor(model, rows, model.rollout.advantages)
    end_rollout(model)


@compilable
def score_rollout(model: ActorCritic) -> None:
    """Makes the whole rollout the batch, evaluates the critic on it, and finds its advantages."""
    rollout, repeats, rows = model.rollout, model.repeats, model.in_order[: model.rollout.length[0]]
    find_originals(repeats, rollout.contexts, rollout.masks, len(rows))
    select(repeats, rows)
    evaluate_critic(model)
    for row in rows:
        rollout.values[row] = model.critic.network.outputs[repeats.places[row], 0]
        require_bounded(rollout.values[row])
    find_advantages(rollout, model.gamma, model.gae_lambda)
    if model.normalise:
        normalise(rollout.advantages[: len(rows)], model.advantage_moments)


@compilable
def end_rollout(model: ActorCritic) -> None:
    """Empties the rollout, once it has been learnt from."""
    model.learnt[0] += model.rollout.length[0]
    model.rollout.length[0] = 0


@compilable
def evaluate_actor(model: ActorCritic) -> None:
    """Works out π(·|s) for the batch that was selected last."""
    distinct = model.repeats.distinct[: model.repeats.size[0]]
    predict_batch(model.actor.network, model.rollout.contexts, distinct)
    softmax(model.actor.network, model.rollout.masks, distinct, model.probabilities)


@compilable
def probability_now(model: ActorCritic, row: int) -> float:
    """Returns π(a|s) for a step of that batch."""
    return float(model.probabilities[model.repeats.places[row], model.rollout.arms[row]])


@compilable
def improve_actor(model: ActorCritic, rows: Integers, weights: Floats) -> None:
    """Takes a step up the batch's mean of weight·log π(a|s) + β·H, after `evaluate_actor`.

    H is the entropy of π(·|s). At the logit z of arm b, the slope of log π(a|s) is
    [a = b] − π(b|s), and that of H is −π(b|s)·(z − the mean of the logits under π).
    """
    logits, errors = model.actor.network.outputs, model.actor.gradient.outputs
    arms, share = model.actor.network.widths[-1], 1 / len(rows)
    beta = value_after(model.entropy, model.learnt[0])
    errors[: model.repeats.size[0]].fill(0)
    for row in rows:
        place = model.repeats.places[row]
        probabilities, mean_logit = model.probabilities[place, :arms], 0.0
        for arm, probability in enumerate(probabilities):
            mean_logit += probability * logits[place, arm]
        for arm, probability in enumerate(probabilities):
            of_log = (arm == model.rollout.arms[row]) - probability
            of_entropy = -probability * (logits[place, arm] - mean_logit)
            errors[place, arm] -= share * (weights[row] * of_log + beta * of_entropy)
    train(model.actor, model.repeats.size[0], value_after(model.learning_rate, model.learnt[0]))


@compilable
def evaluate_critic(model: ActorCritic) -> None:
    """Works out V(s) for the batch that was selected last."""
    distinct = model.repeats.distinct[: model.repeats.size[0]]
    predict_batch(model.critic.network, model.rollout.contexts, distinct)


@compilable
def improve_critic(model: ActorCritic, rows: Integers) -> None:
    """Takes a step down the batch's mean of ½·(V(s) − return)², after `evaluate_critic`."""
    values, errors = model.critic.network.outputs, model.critic.gradient.outputs
    errors[: model.repeats.size[0]].fill(0)
    for row in rows:
        place = model.repeats.places[row]
        errors[place, 0] += (values[place, 0] - model.rollout.returns[row]) / len(rows)
    train(model.critic, model.repeats.size[0], value_after(model.learning_rate, model.learnt[0]))
