import numpy as np
import pytest
from scipy.sparse import csr_array

from harness import interactions_of, small_task
from seedsweep_workloads.ranking.model import Task
from seedsweep_workloads.ranking.models.dqn.episodes import SelectAction, play
from seedsweep_workloads.ranking.models.dqn.kind import DQN
from seedsweep_workloads.ranking.models.dqn.simulator import Simulator


def trained(task=None, **parameters):
    settings = DQN(**{"width": 8, "epochs": 3, "validation": 0, "episodes": 0} | parameters)
    model = settings.start(task or small_task())
    return settings, model, list(model.train())


def episodes(settings, model, count, task=None):
    simulator, rng = Simulator(settings, (task or small_task()).training), np.random.default_rng(0)
    played = [[] for _ in range(count)]
    for steps in played:
        for event in play(settings, simulator.start(rng), rng):
            if isinstance(event, SelectAction):
                event.action = int(model.q_values(model.network, [event.state]).argmax())
            else:
                steps.append(event)
    return played


@pytest.mark.parametrize("candidates", [6, 100])
def test_an_episode_pays_once_for_each_hidden_item_and_offers_nothing_twice(candidates):
    settings, model, _ = trained(epsilon=0.5, hide=0.5, steps=5, candidates=candidates)
    training = small_task().training
    rated, liked = training.rated.toarray() > 0, training.relevant.toarray() > 0
    played = episodes(settings, model, 60)
    for steps in played:
        start = steps[0].state
        hidden = set(start.candidates[start.is_hidden])
        assert len(hidden) == min(np.ceil(liked[start.user].sum() / 2), 5, candidates / 2)
        assert liked[start.user, list(hidden)].all()
        assert not rated[start.user, start.candidates[start.is_available & ~start.is_hidden]].any()

        offered = [step.state.candidates[step.action] for step in steps]
        assert len(set(offered)) == len(offered)
        assert [step.reward for step in steps] == [item in hidden for item in offered]
        end = steps[-1].next_state
        assert set(end.candidates[end.is_hidden]) == hidden - set(offered)
        assert end.is_terminal or len(steps) == 5
    assert {steps[-1].next_state.is_terminal for steps in played} == {True, False}


def q_of(network, state):
    """The available candidates' Q values, from a model whose ratings lack the hidden ones."""
    task = small_task()
    ratings = task.training.rated.toarray()
    ratings[state.user, state.candidates[state.is_hidden]] = 0
    settings = DQN(width=8, epochs=1, validation=0, episodes=0)
    model = settings.start(task._replace(training=interactions_of(5 * ratings)))
    model.network = network
    scores = model._scorer()(np.array([state.user]))[0]
    return {item: scores[item] for item in state.candidates[state.is_available]}


@pytest.mark.parametrize("double", [True, False])
def test_targets_use_the_available_candidates_real_features_and_stop_only_at_the_end(double):
    settings, model, _ = trained(double=double, gamma=0.7, epsilon=0.7, steps=2, candidates=4)
    _, other, _ = trained(small_task()._replace(seed=1))
    batch = [step for steps in episodes(settings, model, 15) for step in steps]
    assert {step.next_state.is_terminal for step in batch[1::2]} == {True, False}

    errors = []
    for state, action, reward, next_state in batch:
        target = reward
        if next_state.is_hidden.any():
            q = q_of(other.network, next_state)
            selector = q_of(model.network, next_state) if double else q
            target += 0.7 * q[max(selector, key=selector.get)]
        errors.append(q_of(model.network, state)[state.candidates[action]] - target)
    assert model.td_loss(batch, other.network).item() == pytest.approx(
        np.mean(np.square(errors)), 1e-4
    )


def test_q_values_reach_the_discounted_return():
    """Two hidden items of four candidates: at best 1 now and 1 next, or else both a step later."""
    task = Task(interactions_of([[5, 5, 0, 0]]), csr_array(np.eye(4, dtype=np.float32)), 2, 0)
    parameters = {"hide": 1, "epsilon": 0.5, "gamma": 0.5, "train_every": 1, "target_every": 50}
    rates = {"episode_learning_rate": 0.003, "episode_batch_size": 16, "width": 32}
    settings, model, _ = trained(task, episodes=200, **parameters, **rates)
    state = Simulator(settings, task.training).start(np.random.default_rng(0))
    q = model.q_values(model.network, [state])[0].numpy()
    assert q == pytest.approx(np.where(state.is_hidden, 1.5, 0.75), abs=0.1)


def test_evaluation_never_explores():
    _, model, _ = trained(episodes=5, epsilon=1)
    users = np.arange(20)
    first = model.scores(users)
    assert np.array_equal(model.scores(users), first)
    assert first[0] == pytest.approx(model._scorer()(users[:1])[0], abs=1e-6)


def test_episodes_start_from_the_pretrained_ranking_and_then_change_it():
    _, without, pretraining = trained()
    _, idle, _ = trained(episodes=1, train_every=99)
    _, learnt, curve = trained(episodes=20, episode_learning_rate=0.01)
    orders = [model.scores(np.arange(20)).argsort() for model in (without, idle, learnt)]
    assert (orders[0] == orders[1]).mean() > 0.99 > (orders[0] == orders[2]).mean()
    assert [point._replace(progress=2 * point.progress) for point in curve[:3]] == pretraining
    assert [(point.unit, point.step) for point in curve[3:]] == [
        ("episode", n) for n in range(2, 21, 2)
    ]
