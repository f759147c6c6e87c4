import weakref
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from polars.testing import assert_frame_equal

import oracles
from harness import tables_of
from playing import layers_of, play_agent, random_problem
from seedsweep.core.shards import Shard
from seedsweep.execution.worker import events
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.gpu.device import to_device
from seedsweep_workloads.gpu.online import cells, dqn, linucb, mdp
from seedsweep_workloads.gpu.online.cells import OnlineCell
from seedsweep_workloads.gpu.online.draws import drifted
from seedsweep_workloads.gpu.online.one_step import expanded
from seedsweep_workloads.online import environment, replicas
from seedsweep_workloads.online.policies.dqn import DQN
from seedsweep_workloads.online.policies.linucb import LinUCB
from seedsweep_workloads.online.policy import Problem
from seedsweep_workloads.online.replicas import PolicySetup
from seedsweep_workloads.online.worlds import mdp as on_host
from seedsweep_workloads.online.worlds.engagement import Engagement
from strict_gpu import Graph, on_gpu


def host(*tensors):
    return [each.cpu().numpy() for each in tensors]


@pytest.mark.parametrize(
    ("world", "features"),
    [
        ({"kind": "linear", "dim": 7, "arms": 9}, "raw"),
        ({"kind": "linear", "dim": 3, "drift_over": 100}, "polynomial"),
        ({"kind": "routes", "hide": ["age", "wind"]}, "interactions"),
        ({"kind": "routes", "truth": "fitted", "feedback": "score", "switch_every": 999}, "raw"),
        ({"kind": "described", "description": "worlds/reminders"}, "raw"),
        ({"kind": "table", "path": "trips.csv", "label": "mode"}, "polynomial"),
        ({"kind": "mine.py:Coin"}, "raw"),
    ],
)
def test_a_gpu_meets_the_very_rounds_that_a_processor_does(world, features):
    rows = (f"{n * 0.7},{'abc'[n % 3]},{'xy'[n % 2]},{'pqrs'[n % 4]}" for n in range(60))
    Path("trips.csv").write_text("\n".join(["km,area,day,mode", *rows]))
    Path("mine.py").write_text(
        "class Coin:\n    def draw(self, rng):\n        return rng.random(2), rng.random(3)\n"
    )
    study = {"world": world, "rounds": 4201, "features": features, "policies": "random"}
    plan = make_plan(load_study(study))
    (made,), (cell,) = plan.experiments.values(), plan.estimates
    source, expansion = made.environments[features], made.expansions[features]
    drawn = OnlineCell(made, cell).draws(range(4, 6))
    if source.drift:
        drawn = drifted(drawn, source.drift, range(4, 6), len(source.arms))
    fed = expanded(drawn, expansion)
    for index, (blocks, own) in enumerate(zip(fed, source.draws(5, 4201), strict=True)):
        raw, *rest = map(np.asarray, source.drifted(own, range(5, 6), index))
        for found, expected in zip(host(*blocks), [expansion(raw), *rest], strict=True):
            assert found.dtype == expected.dtype
            assert np.abs(found[1] - expected).max() < 1e-12


@pytest.mark.parametrize(
    ("dim", "arms", "parameters"),
    [(1, 2, {}), (5, 3, {"alpha": 0.3, "ridge": 7.0}), (19, 5, {}), (40, 3, {})],
)
def test_each_of_the_kernels_choices_is_one_the_textbook_would_make(dim, arms, parameters):
    problems = [random_problem(seed, 50, dim, arms) for seed in range(2)]
    contexts, rewards = (to_device(np.stack(part)) for part in zip(*problems, strict=True))
    player = linucb.Player(LinUCB(**parameters), Problem(arms, dim, 50), range(2), 2)
    halves = [
        player.play(i, contexts[:, part], rewards[:, part])
        for i, part in enumerate(np.s_[:20, 20:])
    ]
    chosen, chances = (torch.cat(part, dim=1).cpu().numpy() for part in zip(*halves, strict=True))
    for replica, (xs, paid) in enumerate(problems):
        oracle = oracles.LinUCB(arms, dim, **parameters)
        for t, (x, arm) in enumerate(zip(xs, chosen[replica], strict=True)):
            best = np.flatnonzero(oracle.scores(x) >= oracle.scores(x).max() - 1e-9)
            assert (arm in best, chances[replica, t]) == (True, 1 / len(best))
            oracle.learn(x, arm, paid[t, arm])
    with np.errstate(all="ignore"):
        _, broken = player.play(2, contexts[:, :1] * np.nan, rewards[:, :1])
    assert broken.isinf().all()


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_score_that_is_not_finite_is_an_error():
    with pytest.raises(FloatingPointError, match="score is not finite"):
        on_gpu(world="linear", rounds=2, seeds=2, policies=[{"kind": "linucb", "alpha": 1e308}])


def test_the_kernel_breaks_ties_evenly():
    ones = to_device(np.ones((120, 1, 3)))
    arms, _ = linucb.Player(LinUCB(), Problem(3, 3, 1), range(120), 120).play(0, ones, ones)
    assert np.bincount(arms.cpu().ravel()) == pytest.approx([40] * 3, abs=15)


def assert_same_weights(learner, agent):
    (place,), layers = learner.places.tolist(), layers_of(agent.state.online.network)
    for (weight, bias), theirs in zip(learner.network.layers, layers, strict=True):
        inputs, outputs = theirs[0].shape
        own = weight[place, :inputs, :outputs].cpu(), bias[place, 0, :outputs].cpu()
        torch.testing.assert_close(own, theirs, rtol=0, atol=1e-5)
    assert Graph.replays > 100


SMALL = {"hidden": [9], "batch_size": 5, "buffer_size": 40, "warmup": 5, "train_every": 2}


def test_the_dqn_is_the_cpus():
    policy = DQN(**SMALL, epsilon_decay=0.5)
    problem, (contexts, rewards) = Problem(3, 4, 120), random_problem(0, 120, 4, 3)
    player = dqn.Player(policy, problem, range(7, 8), stack=2)
    arms, chances = host(*player.play(0, to_device(contexts[None]), to_device(rewards[None])))

    agent = policy.start(problem, 7)
    choices = play_agent(agent, problem, contexts, rewards)
    assert np.array_equal(arms[0], choices.arms)
    assert np.allclose(chances, choices.probabilities)
    assert_same_weights(player.learner, agent)
    player = dqn.Player(policy, problem, range(1), stack=2)
    with pytest.raises(FloatingPointError):
        player.play(0, to_device(contexts[None, :2] * np.nan), to_device(rewards[None, :2]))


@pytest.mark.parametrize("double", [True, False])
def test_and_so_it_is_in_episodes_from_one_block_to_the_next(double, monkeypatch):
    for module in dqn, mdp, on_host, environment, replicas:
        monkeypatch.setattr(module, "BLOCK", 64)
    policy = DQN(**SMALL, double=double, gamma=0.8, target_every=7, learning_rate=0.02)
    world, seeds = Engagement().mdp(), range(7, 8)
    problem = Problem(6, world.raw.shape[1], 120, has_episodes=True)
    player, agent = (
        mdp.MDPPlayer(policy, problem, seeds, world, world.raw, 3),
        policy.start(problem, 7),
    )
    monkeypatch.setattr(DQN, "start", lambda *_: agent)
    theirs = replicas.play_replicas(world, [PolicySetup(policy, problem, np.asarray)], 7, 120)
    for (index, rounds), (_, expected) in zip(enumerate([64, 56]), theirs, strict=True):
        (found,) = player.play(index, rounds)
        assert np.allclose(found[1:], expected[1:], rtol=0, atol=1e-12)
        assert found.ends.any()
    assert_same_weights(player.learner, agent)


@pytest.mark.parametrize(("world", "rounds"), [("linear", 4200), ("engagement", 200)])
def test_metrics_and_curves_are_those_of_the_steps_and_no_replica_depends_on_its_stack(
    world, rounds
):
    policy = {"kind": "dqn", "hidden": [], "train_every": 50}
    plan, tables = on_gpu(world=world, rounds=rounds, seeds=3, policies=[policy], log="steps")
    assert [cell.device for cell in plan.estimates] == ["cuda"]
    alone = tables_of(plan, [Shard(tuple(plan.estimates), range(2, 3))])
    for name, table in tables.items():
        assert_frame_equal(table.filter(seed=2), alone[name], check_exact=True)
    steps, row = alone["steps"], alone["replicas"].row(0, named=True)
    assert (row["regret"], row["accuracy"], row["final_reward"]) == pytest.approx(
        (steps["regret"].sum(), steps["best"].mean(), steps["reward"][-rounds // 10 :].mean())
    )
    assert alone["curves"]["regret"].to_list() == pytest.approx(
        steps["regret"].cum_sum()[rounds // 100 - 1 :: rounds // 100].to_list()
    )


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_stack_that_has_failed_is_gone_before_its_worker_tries_again(monkeypatch):
    policy, learners = {"kind": "dqn", "learning_rate": 1e30, "warmup": 0, "train_every": 1}, []

    class Watched(dqn.Learner):
        def play(self, *arguments):
            learners.append(weakref.ref(self))
            super().play(*arguments)

    monkeypatch.setattr(mdp, "Learner", Watched)
    study = load_study({"world": "engagement", "rounds": 9, "policies": [policy]})
    plan = make_plan(replace(study, device="cuda"))
    *_, failed = events(plan.experiments["engagement"], Shard(tuple(plan.estimates), range(1)), 9)
    assert "diverged" in failed.error
    assert [learner() for learner in learners] == [None]


@pytest.mark.parametrize("looks_ahead", [True, False])
def test_the_memory_that_sizes_a_stack_covers_a_long_replay_of_narrow_contexts(looks_ahead):
    policy, problem = DQN(buffer_size=100_000), Problem(5, 2, 100_000, has_episodes=looks_ahead)
    learner = dqn.Learner(policy, problem, range(1), 1)
    assert sum(part.nbytes for part in learner._replay) < cells.dqn_bytes(policy, problem)


def test_a_cell_draws_its_world_on_the_device_and_rests_on_no_other_world():
    for world, libraries in ("linear", set()), ("routes", {"scikit-fuzzy"}):
        study = load_study({"world": world, "rounds": 9, "policies": "linucb"})
        plan = make_plan(replace(study, device="cuda"))
        modules = OnlineCell(plan.experiments[world], *plan.estimates).modules()
        assert modules[-1].endswith(f"gpu.online.worlds.{world}")
        assert {"scikit-fuzzy", "pandas"} & set(plan.sources.libraries) == libraries
