"""How often a sound log is refused, its intervals hold, and a biased log gets a verdict.

In every log all the actions are worth the same, so any verdict between two of them is wrong. A
biased log's strength is drawn from none to gross, which takes in those that are hardest to detect.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import polars as pl

import seedsweep
from seedsweep.analysis.comparisons import Contrasts, compare
from seedsweep.interface import Metric
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study

EVENTS, WORTH = 20_000, 0.2
ALWAYS = """
class Always:
    compiled = True
    def __init__(self, arm: int): self.arm = arm
    def choose(self, context): return self.arm
    def learn(self, context, arm, reward): pass
"""
REWARD = Metric("reward", "higher", "", is_resampled=True)


def log_of(rng, chances, clicks, stated=True, **columns) -> pl.DataFrame:
    """`chances` are the logging policy's and `clicks` the users', each [events, arms] or less."""
    chances = np.broadcast_to(chances, (EVENTS, np.shape(chances)[-1]))
    action, each = (
        (chances.cumsum(axis=1)[:, :-1] < rng.random((EVENTS, 1))).sum(axis=1),
        np.arange(EVENTS),
    )
    click = rng.random(EVENTS) < np.broadcast_to(clicks, chances.shape)[each, action]
    stated = {"p": chances[each, action]} if stated else {}
    return pl.DataFrame(
        {"action": action, "click": click * 1, "age": rng.integers(18, 80, EVENTS)}
        | stated
        | columns
    )


def two(first: np.ndarray) -> np.ndarray:
    return np.column_stack([first, 1 - first])


def along(signs: np.ndarray) -> np.ndarray:
    """Clicks that rise with the signs, from −1 to 1, alike for every action."""
    return WORTH * (1 + 0.8 * signs[:, None])


def users_of(rng, count=2_000, spread=1.2) -> np.ndarray:
    activity = rng.lognormal(0, spread, count)
    return rng.choice(count, EVENTS, p=activity / activity.sum())


def repeat_users(rng, count=2_000, spread=1.2):
    user = users_of(rng, count, spread)
    return log_of(rng, [0.5, 0.5], rng.beta(1, 4, (count, 2))[user], False, user_id=user)


def drawn_by_user(rng):
    user = users_of(rng)
    sides = two(rng.integers(2, size=2_000)[user])
    return log_of(
        rng, sides, rng.beta(1, 4, (2_000, 1))[user], False, user_id=user, region=user % 5
    )


def by_signs(rng, signs, strength, stated, **columns):
    return log_of(rng, two(0.5 + 0.4 * strength * signs), along(signs), stated, **columns)


def by_context(rng, strength=1.0, stated=True):
    x = rng.uniform(-1, 1, EVENTS)
    return by_signs(rng, x, strength, stated, x=x)


def by_time(rng, strength=1.0, stated=True):
    return by_signs(rng, np.linspace(-1, 1, EVENTS), strength, stated)


def wide(rng):
    numbers = {f"x{i}": rng.lognormal(size=EVENTS).round(2) for i in range(10)}
    levels = {
        f"c{i}": np.char.add("level ", rng.zipf(2, EVENTS).clip(max=40).astype(str))
        for i in range(10)
    }
    return log_of(rng, np.full(20, 1 / 20), WORTH, False, **numbers, **levels)


def by_the_middle(rng, strength):
    x = rng.uniform(-1, 1, EVENTS)
    return by_signs(rng, 2 * np.abs(x) - 1, strength, False, x=x)


def by_two_columns(rng, strength):
    x, y = rng.normal(size=(2, EVENTS))
    return by_signs(rng, np.sign(x * y), strength, False, x=x, y=y)


def by_many_columns(rng, strength):
    columns = {f"x{i}": rng.normal(size=EVENTS).round(2) for i in range(20)}
    return by_signs(rng, np.tanh(sum(columns.values()) / 4), strength, False, **columns)


def by_user_alone(rng, strength):
    user = users_of(rng)
    return by_signs(rng, rng.choice([-1, 1], 2_000)[user], strength, False, user_id=user)


def ruled_out(rng, strength, is_late):
    """The first of three actions, for the users who click most or early on. No column says so."""
    is_out = (np.linspace(0, 1, EVENTS) if is_late else rng.random(EVENTS)) < 0.3 * strength
    chances = np.where(is_out[:, None], [0, 1 / 2, 1 / 2], 1 / 3)
    return log_of(rng, chances, np.where(is_out, 0.7, 0.1)[:, None])


def forced(rng, strength):
    vip = rng.random(EVENTS) < 0.1 * strength
    return log_of(rng, two(np.where(vip, 1, 0.5)), np.where(vip, 0.8, 0.05)[:, None], vip=vip * 1)


SOUND = {
    "uniform": lambda rng: log_of(rng, [0.5, 0.5], WORTH, False),
    "uneven, with propensities": lambda rng: log_of(rng, [0.6, 0.3, 0.1], WORTH),
    "by context, with propensities": by_context,
    "changing, with propensities": by_time,
    "20 actions and 21 columns": wide,
    "repeat users": repeat_users,
    "repeat users, a few of them busy": lambda rng: repeat_users(rng, 200, 2),
    "repeat users, each with one action": drawn_by_user,
}
BIASED = {
    "by a column": lambda rng, strength: by_context(rng, strength, False),
    "by a column, with wrong propensities": lambda rng, strength: by_context(
        rng, strength
    ).with_columns(p=0.5),
    "by a column's middle": by_the_middle,
    "by two columns together": by_two_columns,
    "by twenty columns, a little each": by_many_columns,
    "by time": lambda rng, strength: by_time(rng, strength, False),
    "by the user's id alone": by_user_alone,
    "an action launched late": lambda rng, strength: ruled_out(rng, strength, True),
    "an action ruled out for some": lambda rng, strength: ruled_out(rng, strength, False),
    "an action forced on some": forced,
}


def outcomes(logs: list[pl.DataFrame]) -> tuple[int, list[bool], int]:
    """How many are refused, whether each interval of the rest holds, and how many get a verdict."""
    with tempfile.TemporaryDirectory() as folder:
        world = {"kind": "logged", "action": "action", "reward": "click"}
        world |= {"propensity": "p"} if "p" in logs[0].columns else {}
        accepted = []
        for number, log in enumerate(logs):
            log.write_parquet(path := Path(folder, f"{number}.parquet"))
            try:
                make_plan(load_study({"world": world | {"path": path}, "policies": "random"}))
                accepted.append(path)
            except seedsweep.UserError:
                pass
        if not accepted:
            return len(logs), [], 0
        Path(folder, "always.py").write_text(ALWAYS)
        policy = {"kind": f"{folder}/always.py:Always", "grid": {"arm": [0, 1]}}
        study = {"world": world | {"grid": {"path": accepted}}, "policies": policy}
        results = seedsweep.run(study, Path(folder, "out"), quiet=True)
        means = results.summary().filter(metric="reward")
        # Each log is a study of its own, with one comparison.
        verdicts = compare(results.replicas(), Contrasts("policy", "Always(arm=0)", 1), REWARD)
    held = ((means["low"] <= WORTH) & (means["high"] >= WORTH)).to_list()
    return len(logs) - len(accepted), held, verdicts["verdict"].is_in(["better", "worse"]).sum()


if __name__ == "__main__":
    each, rng = int(sys.argv[1]) if sys.argv[1:] else 100, np.random.default_rng(0)
    print(f"{each} logs of each shape{'':22}refused  intervals held  verdicts")
    for title, shapes in ("Sound", SOUND), ("Biased", BIASED):
        print(title)
        for name, make in shapes.items():
            logs = [
                make(rng) if shapes is SOUND else make(rng, rng.random() ** 2) for _ in range(each)
            ]
            refused, held, verdicts = outcomes(logs)
            coverage = f"{np.mean(held):.1%}" if shapes is SOUND else ""
            print(f"  {name:42}{refused:7}{coverage:>16}{verdicts:10}", flush=True)
