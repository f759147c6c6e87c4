"""What a study found, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.presentation.blocks import Note
from seedsweep.presentation.differences import precision_note
from seedsweep.presentation.numbers import format_difference, format_mean, format_seeds
from seedsweep.presentation.tables import mean_tables

_MOST_SETTINGS = 4  # with more worlds and feature sets than this, they are counted, not told
_MOST_NAMES = 4
_RELATIONS = {
    "better": "better than",
    "worse": "worse than",
    "equivalent": "equivalent to",
    "identical": "identical to",
    "undecided": "not yet told apart from",
}


class Finding(NamedTuple):
    text: str
    details: Sequence[str] = ()
    is_warning: bool = False


def findings(analysis: Analysis) -> Iterator[Finding]:
    manifest, metric = analysis.manifest, analysis.metric()
    if manifest.failures:
        yield Finding(f"{units.count(len(manifest.failures), 'replica')} failed.", is_warning=True)
    for block in mean_tables(analysis, [metric]):
        if isinstance(block, Note) and block.is_warning:
            yield Finding(block.text, is_warning=True)
    if manifest.seeds == 1:
        yield Finding("One seed can't say how sure any of this is. Run more.", is_warning=True)

    settings = analysis.ranked().partition_by("world", "features", maintain_order=True)
    against = analysis.comparisons([metric])
    if len(settings) > _MOST_SETTINGS:
        yield from map(Finding, _counted(analysis, settings, against))
    else:
        for rows in settings:
            own = against.filter(world=rows["world"][0], features=rows["features"][0])
            yield Finding(_leader(analysis, rows), list(_verdicts(own)))
    yield from map(Finding, _feature_sets(analysis))

    yield from (Finding(note.text, (), note.is_warning) for note in precision_note(analysis))
    if edges := list(dict.fromkeys(choice.policy for choice in manifest.choices if choice.edges)):
        yield Finding(f"For {_names(edges)}, tuning chose the edge of its grid. Try a wider one.")
    yield from map(Finding, manifest.caveats)


def setting(analysis: Analysis, world: str, features: str) -> list[str]:
    """The words that tell this world and feature set from the study's others."""
    words = {"world": f"in {world}", "features": f"with {features.removesuffix('s')} features"}
    return [phrase for name, phrase in words.items() if len(analysis.labels(name)) > 1]


def _leader(analysis: Analysis, rows: pl.DataFrame) -> str:
    metric, top = analysis.metric(), rows.row(0, named=True)
    world, features, score = top["world"], top["features"], format_mean(top)
    where = " ".join(setting(analysis, world, features))
    lead = f"{where[:1].upper()}{where[1:]}, " * bool(where) + top["policy"]
    rivals = [p for p in rows["policy"][1:] if (world, features, p) in analysis.best]
    if len(rows) == 1:
        return f"{lead} has {metric.name} {score}."
    most = f"the {'highest' if metric.better == 'higher' else 'lowest'} {metric.name}"
    if rivals:
        return f"{lead} has {most}, {score}, but {_names(rivals)} can't be ruled out as the best."
    if len(rows) < len(analysis.labels("policy")):
        return f"{lead} has {most} of those with results: {score}."
    return f"{lead} is the best policy. It has {most}: {score}."


def _verdicts(rows: pl.DataFrame) -> Iterator[str]:
    for verdict, relation in _RELATIONS.items():
        if not len(some := rows.filter(verdict=verdict)):
            continue
        first = some.row(0, named=True)
        subject = f"{_names(some['policy'].to_list())} {'is' if len(some) == 1 else 'are'}"
        size = f" ({format_difference(first)})" * (len(some) == 1)
        needs = some["seeds_needed"].drop_nulls().to_list()
        which = "the nearest of them" if len(some) > 1 else "that"
        advice = f": {which} needs {format_seeds(min(needs))}" if needs else ""
        yield f"{subject} {relation} {first['baseline']}{size}{advice}."


def _counted(
    analysis: Analysis, settings: Sequence[pl.DataFrame], against: pl.DataFrame
) -> Iterator[str]:
    metric, leaders = analysis.metric(), Counter(rows["policy"][0] for rows in settings)
    rivals = Counter(key[:2] for key in analysis.best)
    clear = Counter(policy for *where, policy in analysis.best if rivals[where[0], where[1]] == 1)
    for policy, count in leaders.most_common(_MOST_NAMES):
        yield (
            f"{policy} has the best mean {metric.name} in {count:,} of {len(settings):,} settings "
            f"(worlds and feature sets), and is surely the best in {clear[policy]:,} of them."
        )
    if len(against):
        counts = ", ".join(
            f"{count:,} {name}" for name, count in Counter(against["verdict"]).most_common()
        )
        yield f"The comparisons with {against['baseline'][0]} come out as: {counts}."


def _feature_sets(analysis: Analysis) -> Iterator[str]:
    frame, many = (
        analysis.comparisons([analysis.metric()], "features"),
        len(analysis.manifest.worlds) > 1,
    )
    for rows in frame.partition_by("features", maintain_order=True):
        parts = []
        for verdict in _RELATIONS:
            if len(some := rows.filter(verdict=verdict)):
                who = units.count(len(some), "cell") if many else _names(some["policy"].to_list())
                parts.append(f"{verdict} for {who}")
        baseline, features = rows["baseline"][0], rows["features"][0]
        subject = f"Compared with {baseline}, {features.removesuffix('s')} features"
        yield f"{subject} are {'; '.join(parts)}."


def _names(names: Sequence[str]) -> str:
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES:,} others"]
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
