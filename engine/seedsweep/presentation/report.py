"""`report.html`: one page that needs nothing beside it, and runs no script."""

import base64
import io
import json
import re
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
from seedsweep.presentation.blocks import Block, Table
from seedsweep.presentation.charts import MOST_SETTINGS, Charts, effect_charts, world_charts
from seedsweep.presentation.differences import difference_tables
from seedsweep.presentation.drawing import Chart
from seedsweep.presentation.findings import findings
from seedsweep.presentation.numbers import format_level
from seedsweep.presentation.tables import mean_tables, tuning_table
from seedsweep.storage.manifest import Manifest


@dataclass
class Section:
    title: str
    introduction: str = ""
    charts: Sequence[Chart] = ()
    blocks: Sequence[Block] = ()
    text: str = ""  # shown as it is


class Report:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._sections = [
            each for each in _sections(analysis) if each.charts or each.blocks or each.text
        ]

    def figures(self) -> dict[str, Chart]:
        """By a name that is fit for a file, in the order of the page."""
        charts = (chart for section in self._sections for chart in section.charts)
        return {
            f"{number:02}-{_slug(chart.title)}": chart for number, chart in enumerate(charts, 1)
        }

    def html(self) -> str:
        analysis, manifest = self._analysis, self._analysis.manifest
        pages = Environment(
            loader=PackageLoader(__package__, "."),
            autoescape=True,
            undefined=StrictUndefined,
            trim_blocks=True,
        )
        pages.tests["table"] = lambda block: isinstance(block, Table)
        pages.filters |= {"slug": _slug, "embedded": _embedded}
        inputs = (item for about in manifest.worlds.values() for item in about.inputs.items())
        return pages.get_template("report.html.jinja").render(
            manifest=manifest,
            count=units.count,
            uses_gpu=any(cell.facts.get("device", CPU) != CPU for cell in manifest.cells),
            metric=analysis.metric(),
            level=format_level(analysis.level),
            findings=list(findings(analysis)),
            sections=self._sections,
            file_names=iter(self.figures()),
            study=_yaml(_shared(manifest.written, manifest)),
            # A page gets passed on, so it names no folder of the machine that made it.
            inputs=list(dict.fromkeys((Path(path).name, digest) for path, digest in inputs)),
        )


def _sections(analysis: Analysis) -> Iterator[Section]:
    manifest, metric, charts = analysis.manifest, analysis.metric(), Charts(analysis)
    level = format_level(analysis.level)
    some = f" Charts are drawn for {MOST_SETTINGS} of the {charts.settings_in_all:,} settings."
    some *= charts.settings_in_all > MOST_SETTINGS
    yield Section("Results", blocks=list(mean_tables(analysis, analysis.headline)))
    if manifest.failures:
        yield Section("Failures", text=_shared(manifest.failure_report(), manifest))
    yield Section(
        "Differences",
        f"Each policy minus the baseline. An interval that leaves out zero is a real difference."
        f"{' The grey band is the margin.' * (metric.name in analysis.margins)}{some}",
        list(charts.differences()),
        list(difference_tables(analysis, [metric], "policy")),
    )
    yield Section("Feature sets", blocks=list(difference_tables(analysis, [metric], "features")))
    seeds = f"the first {CURVE_SEEDS:,} seeds" if manifest.seeds > CURVE_SEEDS else "the seeds"
    method = METHOD_NAMES["hall" if analysis.method == "hall" else "student"]
    how = f"Means over {seeds}. A band is the {level} {method} interval at each point."
    if analysis.is_resampled or analysis.groups is not None:
        how += " It shows the seeds' spread alone, and not the data's."
    yield Section("Curves", how + some, list(charts.curves()))
    how = "A dot is a seed, for the first 60. Over all seeds, the thin line is the range, the thick"
    yield Section(
        "Spread",
        f"{how} one the middle half, and the tick the median.{some}",
        list(charts.spreads()),
    )
    how = f"Mean {metric.name} at each value of a grid, with its {level} interval."
    yield Section("Parameters", how, list(effect_charts(analysis)))
    if manifest.choices:
        tuning = Analysis(
            analysis.folder.tuning,
            analysis.folder.tuning.read_manifest(),
            analysis.level,
            analysis.method,
        )
        how = "The candidates on the tuning seeds, on which a winner looks better than it is."
        yield Section("Tuning", how, list(effect_charts(tuning)), list(tuning_table(analysis)))
    name, about = next(iter(manifest.worlds.items()))
    for title, pictures in world_charts(about.pictures).items():
        yield Section(title, f"Of {name}." * (len(manifest.worlds) > 1), pictures)


def _shared(value: Any, manifest: Manifest) -> Any:
    secrets = secrets_in([manifest.written, *(cell.facts for cell in manifest.cells)])
    return fit_to_share(value, list(set(secrets)), [manifest.folder, str(Path.home())])


def _embedded(chart: Chart) -> str:
    """As an image, where no text of a user's can act on the page."""
    return f"data:image/svg+xml;base64,{base64.b64encode(chart.save('svg')).decode()}"


def _slug(title: str) -> str:
    return re.sub("[^a-z0-9]+", "-", title.lower())[:80].strip("-")


def _yaml(values: object) -> str:
    yaml, text = YAML(typ="safe", pure=True), io.StringIO()
    yaml.representer.sort_base_mapping_type_on_output = False
    yaml.dump(json.loads(json.dumps(values, default=str)), text)  # which makes all text plain
    return text.getvalue()
