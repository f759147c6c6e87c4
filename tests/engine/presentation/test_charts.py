"""The pictures that a world gives of itself."""

import json
from pathlib import Path

import numpy as np
import pytest
from matplotlib.figure import Figure

import seedsweep
from harness import run_here
from seedsweep.interface import Picture
from seedsweep.presentation.charts import picture_chart


def drawn(picture):
    axes = Figure().add_subplot()
    picture_chart(picture).draw(axes)
    return axes


@pytest.mark.parametrize(
    ("options", "label", "heights"),
    [
        ({}, "", [0, 0, 0, -2, 0]),
        ({"y_label": "gain", "hide_zeros": True}, "gain", [np.nan, np.nan, 0, -2, 0]),
    ],
)
def test_lines_are_labelled_and_cut_only_as_the_picture_says(options, label, heights):
    axes = drawn(Picture("", "age", "lines", [1, 2, 3, 4, 5], {"a": [0, 0, 0, -2, 0]}, **options))
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("age", label)
    np.testing.assert_array_equal(axes.lines[0].get_ydata(), heights)


@pytest.mark.parametrize(
    ("values", "value_range", "shades", "texts"),
    [
        ([0.25, 0.5], (0, 1), [0.25, 0.5], ["0.25", "0.50"]),
        ([-300, 500], None, [0, 1], ["-300", "500"]),
        ([0.0001, 0.0011], None, [0, 1], ["0.00010", "0.00110"]),
        ([7, 7], None, [0, 0], ["7.00", "7.00"]),
    ],
)
def test_a_grid_is_shaded_over_its_stated_range_or_else_its_own(values, value_range, shades, texts):
    axes = drawn(Picture("", "", "grid", ["a", "b"], {"row": values}, value_range=value_range))
    assert 1.3 * np.array(axes.collections[0].norm(values)) == pytest.approx(shades)
    assert [text.get_text() for text in axes.texts] == texts


def test_a_manifests_pictures_need_none_of_the_optional_fields():
    run_here(world="routes", rounds=5, seeds=2, policies="random")
    seedsweep.open("out").report(figures="with")
    manifest = json.loads(Path("out/manifest.json").read_text())
    for picture in manifest["worlds"]["routes"]["pictures"]:
        del picture["y_label"], picture["hide_zeros"], picture["value_range"]
    Path("out/manifest.json").write_text(json.dumps(manifest))
    seedsweep.open("out").report(figures="without")

    (labelled,) = Path("with").glob("*precipitation.svg")
    plain = Path("without", labelled.name).read_text()
    assert "membership" in labelled.read_text()
    assert "membership" not in plain
    assert "drizzle" in plain
