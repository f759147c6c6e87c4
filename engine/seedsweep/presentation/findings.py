"""What a study found, in plain sentences."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import polars as pl

from seedsweep.analysis.study import Analysis, Leaderboard
from seedsweep.core import units
from seedsweep.presentation.blocks import Note
from seedsweep.presentation.differences import precision_note
from seedsweep.presentation.numbers import format_difference, format_mean, format_seeds
from seedsweep.presentation.tables import mean_tables

_MAX_LEADERBOARDS = 4  # with more than this, wins are counted in place of a sentence on each
_MAX_NAMES = 4
_RELATIONS = {  # by verdict
    "better": "better than",
    "worse": "worse than",
    "equivalent": "equivalent to",
    "identical": "identical to",
    "undecided": "not yet told apart from",
}


class Finding(NamedTuple):
    """One point in the list that opens the report."""

    text: str
    details: Sequence[str] = ()
    is_warning: bool = False


def findings(analysis: Analysis) -> Iterator[Finding]:
    """Yields any warnings, then which policies and feature sets do best, then any caveats."""
    manifest = analysis.manifest
    for warning in _warnings(analysis):
        yield Finding(warning, is_warning=True)

    comparisons = analysis.comparisons([analysis.metric()])
    if len(analysis.leaderboards) > _MAX_LEADERBOARDS:
        yield from map(Finding, _win_counts(analysis, comparisons))
    else:
        for board in analysis.leaderboards:
            yield Finding(_leader(analysis, board), list(_verdicts(board.own_rows(comparisons))))
    yield from map(Finding, _feature_set_verdicts(analysis))

    for note in precision_note(analysis):
        yield Finding(note.text, is_warning=note.is_warning)
    at_edge = list(dict.fromkeys(choice.policy for choice in manifest.choices if choice.edges))
    if at_edge:
        yield Finding(f"For {_names(at_edge)}, tuning chose the edge of its grid. Try a wider one.")
    yield from map(Finding, manifest.caveats)


def distinguishing_phrase(analysis: Analysis, board: Leaderboard) -> str:
    """Returns the words that tell a leaderboard from the study's others, or "" if it has none."""
    phrases = []
    if analysis.varies("world"):
        phrases.append(f"in {board.world}")
    if analysis.varies("features"):
        phrases.append(f"with {_feature_set(board.features)}")
    return " ".join(phrases)


def _warnings(analysis: Analysis) -> Iterator[str]:
    manifest = analysis.manifest
    if manifest.failures:
        yield f"{units.count(len(manifest.failures), 'replica')} failed."
    for block in mean_tables(analysis, [analysis.metric()]):
        if isinstance(block, Note) and block.is_warning:
            yield block.text
    if manifest.seeds == 1:
        yield "One seed can't say how sure any of this is. Run more."


def _leader(analysis: Analysis, board: Leaderboard) -> str:
    """Returns a sentence on which policy leads, and whether it is surely the best."""
    metric = analysis.metric()
    leader, *others = board.policies
    score = format_mean(board.rows.row(0, named=True))
    where = distinguishing_phrase(analysis, board)
    subject = f"{where[0].upper()}{where[1:]}, {leader}" if where else leader
    if not others:
        return f"{subject} has {metric.name} {score}."

    top = f"the highest {metric.name}" if metric.better == "higher" else f"the lowest {metric.name}"
    rivals = [policy for policy in others if (board.world, board.features, policy) in analysis.best]
    if rivals:
        return f"{subject} has {top}, {score}, but {_names(rivals)} can't be ruled out as the best."
    if len(board.rows) < len(analysis.labels("policy")):
        return f"{subject} has {top} of those with results: {score}."
    return f"{subject} is the best policy. It has {top}: {score}."


def _verdicts(comparisons: pl.DataFrame) -> Iterator[str]:
    """Yields a sentence for each verdict that some policy gets against the baseline."""
    for verdict, relation in _RELATIONS.items():
        rows = comparisons.filter(verdict=verdict)
        if rows.is_empty():
            continue
        first = rows.row(0, named=True)
        names = _names(rows["policy"].to_list())
        if len(rows) == 1:
            sentence = f"{names} is {relation} {first['baseline']} ({format_difference(first)})"
        else:
            sentence = f"{names} are {relation} {first['baseline']}"
        seeds_needed = rows["seeds_needed"].drop_nulls().to_list()
        if seeds_needed:
            which = "that" if len(rows) == 1 else "the nearest of them"
            sentence += f": {which} needs {format_seeds(min(seeds_needed))}"
        yield f"{sentence}."


def _win_counts(analysis: Analysis, comparisons: pl.DataFrame) -> Iterator[str]:
    """Yields how often the leading policies lead, and how often each verdict is given."""
    boards = analysis.leaderboards
    leads = Counter(board.policies[0] for board in boards)
    marked = Counter((world, features) for world, features, _ in analysis.best)
    sure_wins = Counter(
        policy for world, features, policy in analysis.best if marked[world, features] == 1
    )
    for policy, count in leads.most_common(_MAX_NAMES):
        yield (
            f"{policy} has the best mean {analysis.metric().name} in {count:,} of {len(boards):,} "
            "combinations of world and feature set, "
            f"and is surely the best in {sure_wins[policy]:,} of them."
        )
    if not comparisons.is_empty():
        verdicts = Counter(comparisons["verdict"]).most_common()
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts)
        yield f"The comparisons with {comparisons['baseline'][0]} come out as: {counts}."


def _feature_set_verdicts(analysis: Analysis) -> Iterator[str]:
    """Yields a sentence on each feature set but the baseline."""
    comparisons = analysis.comparisons([analysis.metric()], "features")
    for rows in comparisons.partition_by("features", maintain_order=True):
        parts = []
        for verdict in _RELATIONS:
            policies = rows.filter(verdict=verdict)["policy"].to_list()
            if not policies:
                continue
            if analysis.varies("world"):
                parts.append(f"{verdict} for {units.count(len(policies), 'cell')}")
            else:
                parts.append(f"{verdict} for {_names(policies)}")
        baseline = _feature_set(rows["baseline"][0])
        features = _feature_set(rows["features"][0])
        yield f"Compared with {baseline}, {features} are {'; '.join(parts)}."


def _feature_set(name: str) -> str:
    """Returns a feature set in words. In quotes, any name reads well, be it noun or adjective."""
    return f"'{name}' features"


def _names(names: Sequence[str]) -> str:
    """Returns "a, b and c". A long list ends with a count of the others."""
    if len(names) == 1:
        return names[0]
    if len(names) > _MAX_NAMES + 1:
        names = [*names[:_MAX_NAMES], f"{len(names) - _MAX_NAMES:,} others"]
    return f"{', '.join(names[:-1])} and {names[-1]}"
