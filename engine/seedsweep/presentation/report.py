"""`report.html`: one page that needs nothing beside it, and runs no script."""

import base64
import io
import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from ruamel.yaml import YAML

from seedsweep.analysis.intervals import METHOD_NAMES
from seedsweep.analysis.reading import CURVE_SEEDS
from seedsweep.analysis.study import Analysis
from seedsweep.core import units
from seedsweep.core.cells import CPU
from seedsweep.core.privacy import fit_to_share, secrets_in
from seedsweep.presentation.blocks import Block, TextTable
from seedsweep.presentation.charts import (
    MAX_LEADERBOARDS,
    PolicyCharts,
    effect_charts,
    picture_chart,
)
from seedsweep.presentation.differences import difference_tables
from seedsweep.presentation.drawing import MAX_DOTS, Chart
from seedsweep.presentation.findings import findings
from seedsweep.presentation.numbers import format_level
from seedsweep.presentation.tables import mean_tables, tuning_table
from seedsweep.storage.manifest import Manifest


@dataclass
class Section:
    """What the page has under one heading."""

    title: str
    introduction: str = ""
    charts: Sequence[Chart] = ()
    blocks: Sequence[Block] = ()
    text: str = ""  # preformatted

    @property
    def is_empty(self) -> bool:
        """Whether it has nothing to show, and so is left out."""
        return not (self.charts or self.blocks or self.text)


class Report:
    """An analysis as a web page, and as separate figures."""

    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._sections = [section for section in _sections(analysis) if not section.is_empty]

    def figures(self) -> dict[str, Chart]:
        """Returns the charts in the order of the page, each by a name that is fit for a file."""
        charts = (chart for section in self._sections for chart in section.charts)
        return {
            f"{number:02}-{_slug(chart.title)}": chart for number, chart in enumerate(charts, 1)
        }

    def html(self) -> str:
        """Returns the page."""
        analysis = self._analysis
        manifest = analysis.manifest
        templates = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
        )
        templates.tests["table"] = lambda block: isinstance(block, TextTable)
        templates.filters |= {"slug": _slug, "data_uri": _data_uri}
        return templates.get_template("report.html.jinja").render(
            manifest=manifest,
            count=units.count,
            device=_accelerator(manifest),
            metric=analysis.metric(),
            level=format_level(analysis.level),
            findings=list(findings(analysis)),
            sections=self._sections,
            file_names=iter(self.figures()),
            study=_yaml(_redacted(manifest.written, manifest)),
            inputs=_input_files(manifest),
        )


def _sections(analysis: Analysis) -> Iterator[Section]:
    """Yields every section that a report may have, in order."""
    manifest = analysis.manifest
    metric = analysis.metric()
    charts = PolicyCharts(analysis)

    yield Section("Results", blocks=list(mean_tables(analysis, analysis.headline_metrics)))
    if manifest.failures:
        yield Section("Failures", text=_redacted(manifest.failure_report(), manifest))
    yield _differences_section(analysis, charts)
    yield Section("Feature sets", blocks=list(difference_tables(analysis, [metric], "features")))
    yield _curves_section(analysis, charts)
    yield _spread_section(analysis, charts)
    yield _parameters_section(analysis)
    if manifest.choices:
        yield _tuning_section(analysis)
    yield from _world_sections(manifest)


def _differences_section(analysis: Analysis, charts: PolicyCharts) -> Section:
    metric = analysis.metric()
    text = "Each policy minus the baseline. An interval that leaves out zero is a real difference."
    if metric.name in analysis.margins:
        text += " The grey band is the margin."
    return Section(
        "Differences",
        text + _remark_on_omitted_charts(analysis),
        charts=list(charts.differences()),
        blocks=list(difference_tables(analysis, [metric], "policy")),
    )


def _curves_section(analysis: Analysis, charts: PolicyCharts) -> Section:
    seeds = "the seeds"
    if analysis.manifest.seeds > CURVE_SEEDS:
        seeds = f"the first {CURVE_SEEDS:,} seeds"
    level = format_level(analysis.level)
    method = METHOD_NAMES["hall" if analysis.method == "hall" else "student"]
    text = f"Means over {seeds}. A band is the {level} {method} interval at each point."
    if analysis.is_resampled or analysis.groups is not None:
        text += " It shows the seeds' spread alone, and not the data's."
    return Section("Curves", text + _remark_on_omitted_charts(analysis), list(charts.curves()))


def _spread_section(analysis: Analysis, charts: PolicyCharts) -> Section:
    text = (
        f"A dot is a seed, for the first {MAX_DOTS}. Over all seeds, the thin line is the range, "
        "the thick one the middle half, and the tick the median."
    )
    return Section("Spread", text + _remark_on_omitted_charts(analysis), list(charts.spreads()))


def _parameters_section(analysis: Analysis) -> Section:
    level = format_level(analysis.level)
    text = f"Mean {analysis.metric().name} at each value of a grid, with its {level} interval."
    return Section("Parameters", text, list(effect_charts(analysis)))


def _tuning_section(analysis: Analysis) -> Section:
    folder = analysis.folder.tuning
    candidates = Analysis(folder, folder.read_manifest(), analysis.level, analysis.method)
    return Section(
        "Tuning",
        "The candidates on the tuning seeds, on which a winner looks better than it is.",
        charts=list(effect_charts(candidates)),
        blocks=list(tuning_table(analysis)),
    )


def _world_sections(manifest: Manifest) -> Iterator[Section]:
    """Yields the first world's pictures of itself, under the headings that it gives them."""
    name, about = next(iter(manifest.worlds.items()))
    by_section = defaultdict(list)
    for picture in about.pictures:
        by_section[picture.section].append(picture_chart(picture))
    introduction = f"Of {name}." if len(manifest.worlds) > 1 else ""
    for title, charts in by_section.items():
        yield Section(title, introduction, charts)


def _remark_on_omitted_charts(analysis: Analysis) -> str:
    """Returns a sentence to append if some worlds and feature sets get no charts, or else ""."""
    total = len(analysis.leaderboards)
    if total <= MAX_LEADERBOARDS:
        return ""
    return (
        f" Charts are drawn for {MAX_LEADERBOARDS} of the {total:,} "
        "combinations of world and feature set."
    )


def _accelerator(manifest: Manifest) -> str | None:
    """Returns the device that some cells ran on, or None if they all ran on the CPU."""
    devices = (str(cell.facts.get("device", CPU)) for cell in manifest.cells)
    return next((device for device in devices if device != CPU), None)


def _input_files(manifest: Manifest) -> list[tuple[str, str]]:
    """Returns each input's name and SHA-256. A page gets passed on, so it names no folder."""
    files = (
        (Path(path).name, digest)
        for about in manifest.worlds.values()
        for path, digest in about.inputs.items()
    )
    return list(dict.fromkeys(files))


def _redacted(value: Any, manifest: Manifest) -> Any:
    """Returns the value without the study's secrets, or the folders of the user's machine."""
    secrets = secrets_in([manifest.written, *(cell.facts for cell in manifest.cells)])
    return fit_to_share(value, list(set(secrets)), [manifest.folder, str(Path.home())])


def _data_uri(chart: Chart) -> str:
    """Returns the chart as an image's address. In an image, no user's text can act on the page."""
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.save('svg')).decode()}"


def _slug(title: str) -> str:
    return re.sub("[^a-z0-9]+", "-", title.lower())[:80].strip("-")


def _yaml(values: object) -> str:
    plain = json.loads(json.dumps(values, default=str))  # YAML refuses subclasses of str
    yaml = YAML(typ="safe", pure=True)
    yaml.representer.sort_base_mapping_type_on_output = False
    text = io.StringIO()
    yaml.dump(plain, text)
    return text.getvalue()
