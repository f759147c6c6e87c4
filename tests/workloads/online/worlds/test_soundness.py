"""A log that would bias a verdict is refused by its cause, and a sound one runs."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest

import seedsweep
from harness import experiment_of, run_here, simulate
from seedsweep.analysis.intervals import intervals, values_by_seed
from seedsweep.core.errors import UserError
from seedsweep.interface import stream
from seedsweep_workloads.numerics import counters, network
from seedsweep_workloads.numerics.streams import streams
from seedsweep_workloads.online.worlds.logged import world as logged

EVENTS = 12_000


def log_of(rng, first, click=0.2, stated=False, **columns):
    """`first` is the chance that the log had of showing A, and not B."""
    is_first = rng.random(EVENTS) < first
    rows = {"shown": np.where(is_first, "A", "B"), "click": (rng.random(EVENTS) < click) * 1}
    rows |= {"p": np.where(is_first, first, 1 - first)} if stated else {}
    return pl.DataFrame(rows | {"noise": rng.normal(size=EVENTS)} | columns)


def world_of(log, **options):
    log.write_parquet("log.parquet")
    options |= {"propensity": "p"} if "p" in log.columns else {}
    roles = {"action": "shown", "reward": "click"}
    return {"kind": "logged", "path": Path("log.parquet").absolute(), **roles, **options}


def logs(rng):
    """By name: each one's rows and options."""
    x, y, coin = *rng.normal(size=(2, EVENTS)), rng.random(EVENTS)
    many, user, late = (
        rng.normal(size=(30, EVENTS)),
        rng.integers(600, size=EVENTS),
        np.arange(EVENTS) > EVENTS / 2,
    )
    promise, side = np.tanh(many.sum(axis=0) / 5), rng.integers(2, size=600)[user]
    by_x, by_time = np.where(x > 0, 0.7, 0.3), np.where(late, 0.6, 0.4)
    even, third = (
        log_of(rng, 0.5),
        np.where(coin < 0.03, rng.integers(2, size=EVENTS), rng.integers(3, size=EVENTS)),
    )
    dated = log_of(rng, by_time, ts=np.datetime64("2000-01-01") + np.arange(EVENTS)).sample(
        fraction=1, shuffle=True, seed=0
    )
    return {
        "targeted": (log_of(rng, by_x, x=x), {}),
        "by a category": (
            log_of(
                rng, np.where(coin < 0.02, 0.0, 0.5), city=np.where(coin < 0.02, "Oslo", "Rome")
            ),
            {},
        ),
        "wrong propensities": (log_of(rng, by_x, x=x, p=0.5), {}),
        "forced": (log_of(rng, np.where(coin < 0.08, 1, 0.5), stated=True), {}),
        "ruled out": (even.with_columns(shown=third, p=np.where(coin < 0.03, 1 / 2, 1 / 3)), {}),
        "too seldom": (
            even.with_columns(shown=rng.choice(3, EVENTS, p=[0.36, 0.36, 0.28]), p=1 / 3),
            {},
        ),
        "changing": (log_of(rng, by_time), {}),
        "changing, shuffled": (dated, {"drop": "ts"}),
        "changing, by another name": (dated.rename({"ts": "sentAt"}), {"drop": "sentAt"}),
        "changing, in American": (
            dated.select(pl.exclude("ts"), sent=pl.col("ts").dt.strftime("%m/%d/%y 05:01 PM")),
            {"drop": "sent"},
        ),
        "changing, beside a birthday": (
            log_of(rng, by_time, birth_date=rng.integers(1950, 2000, EVENTS)),
            {"drop": "birth_date"},
        ),
        "a price": (even.with_columns(price=(pl.col("shown") == "A") * 9.5), {}),
        "two columns": (log_of(rng, np.where(x * y > 0, 0.6, 0.4), x=x, y=y), {}),
        "many columns": (
            log_of(
                rng,
                0.5 + 0.06 * promise,
                0.5 + 0.5 * promise,
                **{f"x{i}": each for i, each in enumerate(many)},
            ),
            {},
        ),
        "by user": (log_of(rng, 0.3 + 0.4 * side, user_id=user), {}),
        "targeted unless signed in": (
            log_of(
                rng,
                np.where(user < 100, side, np.where(x > 0, 0.8, 0.2)),
                x=x,
                user_id=np.where(user < 100, user.astype(str), ""),
            ),
            {},
        ),
        "a code for missing": (
            even.with_columns(click=np.where(np.arange(EVENTS) == 7, 99999, coin)),
            {},
        ),
        "even": (even, {}),
        "by context": (log_of(rng, by_x, stated=True, x=x), {}),
        "adaptive": (log_of(rng, np.linspace(0.5, 0.9, EVENTS), stated=True), {}),
        "once for each user": (log_of(rng, side, user_id=user, region=user % 7), {}),
        "sorted by action": (log_of(rng, 0.5, user_id=user).sort("shown"), {}),
        "sorted by reward": (
            even.with_columns(click=pl.Series(coin) + (even["shown"] == "A")).sort("click"),
            {},
        ),
        "sorted by day and action": (log_of(rng, 0.5, visit=user % 9).sort("visit", "shown"), {}),
        "an outcome in seconds": (
            even.with_columns(dwell_time=pl.Series(coin) + (even["shown"] == "A")),
            {"drop": "dwell_time"},
        ),
        "once for each device, mostly": (
            log_of(rng, np.where(coin < 0.9, side, 0.5), device_id=user, region=user % 7),
            {"drop": "device_id"},
        ),
        "once for each user, some unknown": (
            log_of(rng, side, user_id=np.where(user < 60, "", user.astype(str)), region=user % 7),
            {},
        ),
        "rounded": (even.with_columns(shown=rng.integers(3, size=EVENTS), p=0.33), {}),
    }


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("targeted", "depend on x: where x is from .* 0.4. times as often as elsewhere"),
        ("by a category", "depend on city: where city is Oslo, 'A' was never chosen"),
        ("wrong propensities", "depend on x: .* which its propensities don't account for"),
        ("forced", "had a propensity of 1"),
        ("ruled out", "leaves too little for each other action"),
        ("too seldom", r"chose '2' 0\.8\d* times as often as its propensities imply"),
        ("changing", "change with time: .* by the order of its rows"),
        ("changing, shuffled", "change with time: .* by ts"),
        ("changing, by another name", "change with time: .* by sentAt"),
        ("changing, in American", "change with time: .* by sent"),
        ("changing, beside a birthday", "change with time: .* by the order of its rows"),
        ("a price", "the column price of log.parquet gives the action away"),
        ("two columns", "depend on x and y together"),
        ("many columns", "gave 'A' to the events whose context promises a higher reward"),
        ("targeted unless signed in", "depend on x"),
        ("by user", "depend on the user"),
        ("a code for missing", "row 8, column click: the reward, 99999,"),
    ],
)
def test_a_biased_log_is_refused_by_its_cause(name, message):
    log, options = logs(np.random.default_rng(0))[name]
    with pytest.raises(UserError, match=message):
        experiment_of(world_of(log, **options))


def test_sound_logs_are_hardly_ever_refused():
    refused = []
    for seed in range(10):
        for name, (log, options) in list(logs(np.random.default_rng(seed)).items())[-11:]:
            try:
                experiment_of(world_of(log, **options))
            except UserError as error:
                refused.append((name, error))
    assert len(refused) <= 2


def test_a_dropped_column_that_may_hide_a_bias_is_named_with_every_table():
    every = logs(np.random.default_rng(0))
    for name, column, is_named in (
        ("targeted", "x", True),
        ("a price", "price", False),
        ("even", "noise", False),
    ):
        caveats = experiment_of(world_of(every[name][0], drop=column)).about.caveats
        assert (f"differ in {column}, which the study drops" in " ".join(caveats)) == is_named


def test_intervals_hold_over_logs_with_repeat_users():
    held = {None: [], False: []}
    for seed in range(80):
        rng = np.random.default_rng(seed)
        activity = rng.lognormal(0, 1.2, 400)
        user = rng.choice(400, EVENTS, p=activity / activity.sum())
        log = log_of(rng, 0.5, rng.beta(1, 4, 400)[user], user_id=user)[:4_000]
        for key in held:
            world = world_of(log, drop="user_id", user=key)
            rows = simulate(world=world, seeds=15, policies="random")["replicas"]
            found = intervals(values_by_seed(rows, ["policy"], ["reward"])).row(0, named=True)
            held[key].append(found["low"] < 0.2 < found["high"])
    assert np.mean(held[None]) >= 0.9
    assert np.mean(held[False]) < 0.8


@pytest.mark.parametrize(
    ("column", "values", "options", "users"),
    [
        ("User ID", 50, {}, 50),
        ("user", 2, {}, 0),
        ("who", 50, {}, 0),
        ("who", 50, {"user": "who"}, 50),
        ("user_id", 50, {"user": False}, 0),
    ],
)
def test_which_column_is_the_user(column, values, options, users):
    rng = np.random.default_rng(0)
    log = log_of(rng, 0.5, **{column: rng.integers(values, size=EVENTS)})
    about = experiment_of(world_of(log, **options)).about
    assert (f"each of its {users} users" in about.caveats[0]) == bool(users)
    assert (column in [each["name"] for each in about.details["variables"]]) != bool(users)


def test_every_table_shows_what_the_logs_own_policy_earned():
    log = log_of(np.random.default_rng(0), 0.8, stated=True)
    log = log.with_columns(click=(pl.col("shown") == "A") * 1)
    run_here(report=True, world=world_of(log), seeds=3, policies=["random", "ucb"])
    results, earned = seedsweep.open("out"), f"{log['click'].mean():.3f}"[:-1]
    for text in (
        *(
            results.table(kind, compare=compare)
            for kind in ("text", "markdown", "latex", "json")
            for compare in (None, "policies")
        ),
        results.table(metrics="matched"),
        Path("out/report.html").read_text(),
    ):
        assert earned in text
    assert any(
        line.startswith("[logged]") and earned in line for line in results.table().splitlines()
    )


def test_replay_and_the_dqn_draw_from_different_streams(monkeypatch):
    used = {logged: set(), network: set(), counters: set()}
    counters.keys.cache_clear()
    for module, purposes in used.items():
        name, make = ("streams", streams) if module is counters else ("stream", stream)
        monkeypatch.setattr(
            module, name, lambda *key, seen=purposes, make=make: seen.add(key[1]) or make(*key)
        )
    simulate(
        world=world_of(log_of(np.random.default_rng(0), 0.5)), rounds=400, seeds=1, policies="dqn"
    )
    assert [len(purposes) for purposes in used.values()] == [3, 1, 2]
    assert used[logged].isdisjoint(used[network] | used[counters])


def test_hillstroms_e_mail_test_runs_and_finds_the_mens_e_mail(real_data):
    world = {"kind": "logged", "path": real_data / "hillstrom/email.csv.gz", "action": "segment"}
    for reward, least, most in ("visit", 0.17, 0.185), ("spend", 0.9, 1.5):
        own = {"reward": reward, "drop": list({"visit", "conversion", "spend"} - {reward})}
        replicas = simulate(world=world | own, seeds=4, policies="thompson")["replicas"]
        assert least < replicas["reward"].mean() < most
