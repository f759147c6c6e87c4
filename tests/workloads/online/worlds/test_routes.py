import copy
import itertools
import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
import skfuzzy
from scipy import stats
from skfuzzy import control

from harness import FEATURE_SETS, POLICIES, experiment_of, simulate
from seedsweep.core.documents import parse
from seedsweep.core.errors import UserError
from seedsweep.studies.shipped import shipped_files
from seedsweep_workloads.online.worlds.routes.description import Description
from seedsweep_workloads.online.worlds.routes.population import Population
from seedsweep_workloads.online.worlds.routes.rules import Rules

TEXT = shipped_files()["worlds/routes"].read_text(encoding="utf-8")
STATED = parse(TEXT)
ROWS = 200_000
RARE = 1e-4  # the level of each test of fit; there are about a hundred


@pytest.fixture(scope="module")
def population():
    return Population(Description.model_validate(STATED))


@pytest.fixture(scope="module")
def sample(population):
    return drawn(population)


def drawn(population):
    sample = population.sample(range(1), 0, ROWS)
    return SimpleNamespace(**sample._asdict(), values=population.values(sample))


def fits_weights(codes, weights):
    shares = np.array(list(weights.values())) / sum(weights.values())
    return stats.chisquare(np.bincount(codes), shares * len(codes)).pvalue > RARE


def segment_means(values):
    """Each user's means, found by reading the segments one by one."""
    means = np.full((ROWS, 5), np.nan)
    for segment in reversed(STATED["segments"]):
        member = np.ones(ROWS, bool)
        for name, levels in segment.get("when", {}).items():
            member &= np.isin(np.array(list(STATED["attributes"][name]))[values[name]], levels)
        means[member] = [segment["means"][arm] for arm in STATED["arms"]]
    return means


def test_users_follow_their_distributions_independently(sample):
    for name, weights in STATED["attributes"].items():
        assert fits_weights(sample.values[name], weights)
    for a, b in itertools.combinations(STATED["attributes"], 2):
        counts = stats.contingency.crosstab(sample.values[a], sample.values[b]).count
        assert stats.chi2_contingency(counts).pvalue > RARE


@pytest.mark.parametrize("name", STATED["conditions"])
def test_conditions_follow_their_distributions_in_each_month_or_weekday(sample, name):
    stated = STATED["conditions"][name]
    levels, (low, high) = STATED["calendar"][stated["follows"]], stated["range"]
    calendar = np.unravel_index(sample.days, [*map(len, STATED["calendar"].values())])
    when = calendar[list(STATED["calendar"]).index(stated["follows"])]
    assert fits_weights(when, levels)
    for level in range(len(levels)):
        mean, deviation, chance = (
            np.broadcast_to(stated.get(key, 1), len(levels))[level]
            for key in ("mean", "deviation", "chance")
        )
        law = stats.norm(mean, deviation)
        if stated.get("distribution") == "gamma":
            law = stats.gamma((mean / deviation) ** 2, scale=deviation**2 / mean)
        assert (law.mean(), law.std()) == pytest.approx((mean, deviation))
        values = sample.values[name][when == level]
        assert low <= values.min() < values.max() <= high
        edges = np.array([x for x in law.ppf(np.arange(1, 20) / 20) if low < x < high])
        below = 1 - chance + chance * law.cdf(edges)
        expected = np.diff([0, *below, 1]) * len(values)
        assert stats.chisquare(np.bincount(np.digitize(values, edges)), expected).pvalue > RARE


def test_standing_preferences_are_clipped_normal_draws_around_the_segments_means():
    sample = drawn(Population(Description(**STATED | {"rules": []})))
    means, spread = segment_means(sample.values), STATED["spread"]
    for mean in np.unique(means):
        own, law = sample.preferences[means == mean], stats.norm(mean, spread)
        edges = np.array([1e-12, *np.linspace(max(mean - 0.2, 0.01), mean + 0.2, 9)])
        edges = edges[law.cdf(edges) > 1e-3]
        expected = np.diff([0, *law.cdf(edges), 1]) * len(own)
        assert stats.chisquare(np.bincount(np.digitize(own, edges)), expected).pvalue > RARE


def test_rules_move_a_preference_by_up_to_one_deviation_and_less_with_age(sample):
    standing = (
        Population(Description(**STATED | {"rules": []})).sample(range(1), 0, ROWS).preferences
    )
    moved = np.abs(sample.preferences - standing)
    largest = [moved[sample.values["age"] == age].max() for age in range(4)]
    shares = np.array(list(STATED["sensitivity"]["age"].values()))
    assert largest == pytest.approx(shares * standing.std(), rel=0.01)
    assert 0 <= sample.preferences.min() < sample.preferences.max() <= 1


def test_the_shipped_rules_say_what_one_would_expect(population):
    assert population.rules.verdicts.size == 4000
    # temperature, precipitation, wind, traffic
    fine_and_jammed, frost, gale = population.rules(
        np.array([[22.0, 0, 0.5, 9], [-20, 0, 3, 4], [15, 0, 20, 4]])
    )
    assert fine_and_jammed.tolist() == [1, -1, 1, -1, 1]
    assert frost.tolist() == gale.tolist() == [1, 1, -1, 1, -1]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_inference_matches_scikit_fuzzys_control_system():
    sets = {
        "heat": {"low": [0, 0, 2, 6], "mid": [1, 4, 5, 9], "high": [3, 8, 10, 10]},
        "rain": {"dry": [0, 0, 1, 7], "wet": [2, 5, 10, 10]},
        "wind": {"calm": [0, 0, 0, 10], "gusty": [0, 10, 10, 10]},
    }
    rng = np.random.default_rng(0)
    verdicts = {
        each: rng.choice(["down", "none", "up"]) for each in itertools.product(*sets.values())
    }
    statements = [
        {
            "when": dict(zip(sets, each, strict=True)),
            {"up": "favour", "down": "disfavour"}[verdict]: "car",
        }
        for each, verdict in verdicts.items()
        if verdict != "none"
    ]
    conditions = {
        n: {"mean": 5, "deviation": 1, "range": [0, 10], "sets": s} for n, s in sets.items()
    }
    ours = Rules(Description(**STATED | {"conditions": conditions, "rules": statements}))

    inputs = {name: control.Antecedent(np.arange(11.0), name) for name in sets}
    for name, shapes in sets.items():
        for label, shape in shapes.items():
            inputs[name][label] = skfuzzy.trapmf(inputs[name].universe, shape)
    # Three equal rectangles with steep sides weigh as three points would.
    shape = np.array([-0.1 - 1e-7, -0.1, 0.1, 0.1 + 1e-7])
    output = control.Consequent(np.concatenate([shape - 1, shape, shape + 1]), "car")
    for label, centre in (("down", -1), ("none", 0), ("up", 1)):
        output[label] = skfuzzy.trapmf(output.universe, shape + centre)
    rules = [
        control.Rule(inputs["heat"][h] & inputs["rain"][r] & inputs["wind"][w], output[verdict])
        for (h, r, w), verdict in verdicts.items()
    ]
    theirs = control.ControlSystemSimulation(control.ControlSystem(rules))

    points = np.vstack([rng.uniform(0, 10, (40, 3)), rng.integers(0, 11, (20, 3)), [[0, 10, 0]]])
    for point, favour in zip(points, ours(points), strict=True):
        theirs.inputs(dict(zip(sets, point, strict=True)))
        theirs.compute()
        assert favour == pytest.approx([0, theirs.output["car"], 0, 0, 0], abs=1e-5)


def rounds_of(world, rounds, features="raw", seed=0):
    environment = experiment_of(world, rounds, features=features).environments[features]
    return list(map(np.concatenate, zip(*environment.draws(seed, rounds), strict=True)))


def test_feedback_is_a_click_with_the_preference_as_its_chance_or_the_preference_itself():
    raw, clicks, preferences = rounds_of("routes", 50_000)
    same_raw, scores, _ = rounds_of({"kind": "routes", "feedback": "score"}, 50_000)
    assert np.array_equal(raw, same_raw)
    assert np.array_equal(scores, preferences)
    assert set(np.unique(clicks)) == {0, 1}
    assert np.polyfit(preferences.ravel(), clicks.ravel(), 1) == pytest.approx([1, 0], abs=0.015)
    assert raw[:, -4:].mean(axis=0) == pytest.approx(0, abs=0.03)
    assert raw[:, -4:].std(axis=0) == pytest.approx(1, abs=0.05)


def test_hiding_an_attribute_removes_its_columns_and_leaves_the_world_alone():
    raw, clicks, _ = rounds_of("routes", 500)
    hidden, same_clicks, _ = rounds_of({"kind": "routes", "hide": "income"}, 500)
    assert np.array_equal(np.delete(raw, range(7, 12), axis=1), hidden)
    assert np.array_equal(clicks, same_clicks)


def test_more_rounds_extend_a_world_without_changing_it():
    for short, long in zip(rounds_of("routes", 100), rounds_of("routes", 5000), strict=True):
        assert np.array_equal(short, long[:100])


def test_fitted_truth_is_the_regression_of_the_preferences_plus_the_stated_noise():
    world = {"kind": "routes", "truth": "fitted", "feedback": "score"}
    raw, _, preferences = rounds_of("routes", 20_000)
    _, rewards, exact = rounds_of(world | {"noise": 0}, 20_000)
    _, noisy_rewards, noisy = rounds_of(world | {"noise": 0.03}, 20_000)

    best_line = (raw @ np.linalg.lstsq(raw, preferences)[0]).clip(0, 1)
    assert np.sqrt(np.mean((exact - best_line) ** 2)) < 0.015
    assert (noisy - exact)[(exact > 0.15) & (exact < 0.85)].std() == pytest.approx(0.03, rel=0.02)
    assert np.array_equal(rewards, exact)
    assert np.array_equal(noisy_rewards, noisy)  # so the best arm is judged with the noise in


def test_fitted_feature_sets_are_different_worlds_and_say_so():
    world = {"kind": "routes", "truth": "fitted", "hide": ["income", "age"]}
    experiment = experiment_of(world, 100, features=["raw", "interactions"])
    first, second = (next(each.draws(0, 100)) for each in experiment.environments.values())
    assert np.array_equal(first.raw, second.raw)
    assert not np.allclose(first.expected, second.expected, atol=0.01)
    assert not experiment.about.comparable_features
    assert "different worlds" in experiment.about.caveats[0]


def test_the_ceiling_is_what_the_means_and_rules_score_on_other_users(population, sample):
    (ceiling,) = experiment_of("routes", 1000, features=FEATURE_SETS).about.references
    conditions = np.column_stack([sample.values[name] for name in STATED["conditions"]])
    shares = np.array(list(STATED["sensitivity"]["age"].values()))[sample.values["age"], None]
    moves = population.rules(conditions) * shares * population.largest_adjustment
    chosen = sample.preferences[np.arange(ROWS), (segment_means(sample.values) + moves).argmax(1)]
    shortfall = sample.preferences.max(axis=1) - chosen
    for values in ceiling.values.values():
        assert values["accuracy"] == pytest.approx((shortfall == 0).mean(), abs=0.005)
        assert values["regret"] == pytest.approx(1000 * shortfall.mean(), rel=0.03)


def test_random_scores_a_fifth_and_every_contextual_policy_beats_ucb():
    replicas = simulate(world="routes", rounds=10_000, seeds=4, policies=POLICIES)["replicas"]
    accuracy = {
        policy: replicas.filter(pl.col("policy") == policy)["accuracy"] for policy in POLICIES
    }
    assert accuracy["random"].mean() == pytest.approx(0.2, abs=0.008)
    for policy in ("linucb", "linprucb", "dqn"):
        assert accuracy[policy].min() > accuracy["ucb"].max()


@pytest.mark.parametrize(
    ("written", "mistake", "message"),
    [
        ("disfavour: public_transport", "disfavour: public_transprot", "mean 'public_transport'"),
        ("{temperature: scorching}", "{temperature: scorchin}", "mean 'scorching'"),
        ("{traffic: free}", "{trafic: free}", "mean 'traffic'"),
        ("{age: senior}", "{age: senoir}", "mean 'senior'"),
        ("follows: weekday", "follows: weekdy", "mean 'weekday'"),
        ("deviation: 1.8", "deviaton: 1.8", "mean 'deviation'"),
        ("deviation: 1.8", "deviation: [1, 2]", "has 2 numbers, not 1 or 7"),
        ("[2, 4, 4, 5.5]", "[4, 2, 4, 5.5]", "must not decrease"),
        ("[2, 4, 4, 5.5]", "[2, 2, 4, 5.5]", "vertical side"),
        ("car: 0.75", "car: 7.5", "less than or equal to 1"),
        ("car: 0.75, ", "", "no number for the arm 'car'"),
        ("sex: {female: 51, male: 49}", "sex: {mean: 170, deviation: 10}", "as a distribution"),
        ("[-5, -4, 2, 9, 16, 20, 23,", "[23, 25, 36, 48, 61, 68, 73,", "in the same units"),
        (", senior: 0.45", "", "no number for the age 'senior'"),
    ],
)
def test_a_mistake_in_a_description_is_named_with_its_line(tmp_path, written, mistake, message):
    Path("city.yaml").write_text(TEXT.replace(written, mistake), encoding="utf-8")
    line = TEXT[: TEXT.index(written)].count("\n") + 1
    with pytest.raises(UserError, match=f"city.yaml, line {line}: .*{message}"):
        experiment_of({"kind": "routes", "description": tmp_path / "city.yaml"}, 10)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda d: d["segments"].pop(), "no segment has the user .*age: middle_aged"),
        (lambda d: d["segments"].reverse(), "earlier segments take every user"),
        (lambda d: d["conditions"]["wind"]["sets"].pop("gale"), "15 belongs to none of the sets"),
    ],
)
def test_a_description_must_cover_every_user_and_every_value(tmp_path, change, message):
    description = copy.deepcopy(STATED)
    change(description)
    Path("city.yaml").write_text(json.dumps(description))
    with pytest.raises(UserError, match=message):
        experiment_of({"kind": "routes", "description": tmp_path / "city.yaml"}, 10)
