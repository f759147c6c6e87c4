import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from seedsweep.core.errors import UserError
from seedsweep_workloads.numerics.variables import Category, encode
from seedsweep_workloads.online.worlds.table import Table
from seedsweep_workloads.readers import files, opening
from seedsweep_workloads.readers.formats import delimited
from seedsweep_workloads.readers.labelled import read_labelled

CLEAN = """\
km,cost,sky,mode
1.5,1200,sun,walk
12.25,30,rain,car
-3,4500,snow,bus
0.5,7,sun,walk
8,999,rain,car
"""
NUMBERS = np.array([[1.5, 1200], [12.25, 30], [-3, 4500], [0.5, 7], [8, 999]])
STANDARDISED = (NUMBERS - NUMBERS.mean(axis=0)) / NUMBERS.std(axis=0)
RAW = np.column_stack([np.ones(5), STANDARDISED, np.eye(3)[[2, 0, 1, 2, 0]]])
LABELS = [2, 1, 0, 2, 1]
BODY = CLEAN.partition("\n")[2]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, name="trips.csv", **options):
    if content is not None:
        Path(name).write_bytes(content.encode() if isinstance(content, str) else content)
    table = Table(**{"path": name, "label": "mode"} | options)
    return read_labelled(table, "label", table.label, excluded=table.exclude_labels)


def assert_is_the_clean_file(data):
    assert encode(data.variables, data.values, len(data.label.codes)) == pytest.approx(RAW)
    assert data.label.codes.tolist() == LABELS


FORMS = {
    "clean": (CLEAN, {}),
    "tabs": (CLEAN.replace(",", "\t"), {}),
    "semicolons": (CLEAN.replace(",", ";"), {}),
    "bars": (CLEAN.replace(",", "|"), {}),
    "aligned with spaces": (CLEAN.replace(",", "   ").replace("\n", " \n  "), {}),
    "spaces around cells": (CLEAN.replace(",", " , "), {}),
    "decimal commas": (EUROPEAN, {}),
    "decimal commas and thousands points": (EUROPEAN.replace("1200", "1.200"), {}),
    "thousands commas": (CLEAN.replace("1200", '"1,200"'), {}),
    "thousands spaces": (CLEAN.replace("1200", "1\u202f200"), {}),
    "exponents": (CLEAN.replace("1200", "1.2E+03"), {}),
    "a typeset minus": (CLEAN.replace("-", "−"), {}),
    "a currency": (CLEAN.replace(",s", " €,s").replace(",r", " €,r").replace("t €", "t"), {}),
    "byte-order mark and Windows line ends": ("\ufeff" + CLEAN.replace("\n", "\r\n"), {}),
    "old Mac line ends": (CLEAN.replace("\n", "\r"), {}),
    "blank rows": ("\n" + CLEAN.replace("car\n", "car\n\n,,,\n"), {}),
    "a title": ("Trips, by mode\nExported 2024\n\n" + CLEAN, {}),
    "a title from a spreadsheet": ("Trips,,,\n,,,\n" + CLEAN, {}),
    "a separator at each line's end": (CLEAN.replace("\n", ",\n"), {}),
    "a separator at the data's ends only": (CLEAN.replace("k\n", "k,\n"), {}),
    "letter case": (CLEAN.replace("mode", " MODE").replace("7,sun,walk", "7,Sun,WALK"), {}),
    "accents stored in two ways": (
        CLEAN.replace("walk", "wàlk", 1).replace("walk", "wa\u0300lk"),
        {},
    ),
    "no header": (BODY, {"header": False, "label": 4}),
    "no header, and decimal commas": (EUROPEAN.partition("\n")[2], {"header": False, "label": -1}),
    "a position under a header": (CLEAN, {"header": True, "label": -1}),
    "a named encoding": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "gzip": (gzip.compress(CLEAN.encode(), mtime=0), {"name": "trips.csv.gz"}),
    "a label left out": (CLEAN + "1e6,x,fog,0\n", {"exclude_labels": [0]}),
    "incomplete rows": (CLEAN + "NA,1,fog,ski\n1,1,fog,\n", {"missing": "drop"}),
    "a full stop after a label": (CLEAN.replace("7,sun,walk", "7,sun,walk."), {}),
    "a missing label, where numbers are filled": (CLEAN + "1,1,fog,NA\n", {"missing": "mean"}),
    "a very long field": (CLEAN.replace("\n", f",{'x' * 200_000}\n"), {"drop": [5]}),
    "a space before a quoted field": (CLEAN.replace(",snow", ', "snow"'), {}),
    "a dropped column": (CLEAN.replace("\n", ",x\n"), {"drop": "X"}),
    "a constant column": (CLEAN.replace("\n", ",7\n"), {}),
}


@pytest.mark.parametrize(("content", "options"), FORMS.values(), ids=FORMS)
def test_a_file_as_people_save_it_gives_the_clean_files_result(content, options):
    assert_is_the_clean_file(read(content, **options))


def test_parquet_gives_the_same_and_keeps_its_categories():
    Path("trips.csv").write_text(CLEAN)
    frame = pd.read_csv("trips.csv")
    frame.to_parquet("trips.parquet")
    assert_is_the_clean_file(read(None, "trips.parquet"))
    frame.astype({"sky": "category"}).assign(sky=pd.Categorical(list("31231"))).to_parquet(
        "c.parquet"
    )
    assert read(None, "c.parquet").variables[2] == Category("sky", ("1", "2", "3"))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([1.0, np.inf, 2.0], "row 2, column x: 'inf' is not a number"),
        (pd.array([1, None, 2], "Int64"), "row 2, column x: '' stands for a missing number"),
    ],
)
def test_parquets_own_numbers_are_checked_too(x, message):
    pd.DataFrame({"x": x, "mode": [0, 1, 1]}).to_parquet("t.parquet")
    with pytest.raises(UserError, match=message):
        read(None, "t.parquet")


def test_a_file_longer_than_a_chunk_is_read_whole(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 30)
    monkeypatch.setattr(delimited, "_SAMPLE_LINES", 3)
    assert_is_the_clean_file(read(CLEAN))


def test_the_encoding_does_not_depend_on_the_order_of_the_rows():
    header, *rows = CLEAN.splitlines()
    forward, backward = read(CLEAN), read("\n".join([header, *reversed(rows)]))
    assert forward.label.names == backward.label.names == ("bus", "car", "walk")
    assert forward.variables[2] == backward.variables[2]


def test_the_notes_say_how_each_column_was_read():
    assert read(EUROPEAN.replace("7;sun", "7;SUN"), categorical="cost").notes == [
        "trips.csv: 5 rows, separated by semicolons, header on line 1",
        "  km    number, -3 to 12.25, decimal comma",
        "  cost  category, 5 levels: 7, 30, 999, 1200, 4500",
        "  sky   category, 3 levels: rain, snow, sun; 1 other spelling merged",
        "  mode  label, 3 levels: bus (1), car (2), walk (2)",
    ]


def test_terminal_codes_in_a_file_are_never_printed():
    notes = read(CLEAN.replace("s", "\x1b[31m")).notes
    assert all(note.isprintable() for note in notes)


def test_case_can_tell_levels_apart():
    data = read("x,mode\n1,a\n2,A\n", case_sensitive=True)
    assert data.label.names == ("A", "a")


def test_a_missing_number_can_be_filled_with_the_mean_and_flagged():
    data = read("x,mode\n1,a\n,b\n3,a\n2,b\n", missing="mean")
    spread = (2 / 4) ** 0.5
    expected = [[1, -1 / spread, 0], [1, 0, 1], [1, 1 / spread, 0], [1, 0, 0]]
    assert encode(data.variables, data.values, 4) == pytest.approx(np.array(expected))


@pytest.mark.parametrize("mark", ["None", "-", ".", "\\N", "\u2014"])
def test_numbers_among_many_marks_for_missing_stay_numbers(mark):
    data = read("x,mode\n1,a\n2,a\n6,b\n" + f"{mark},b\n" * 5, missing="mean")
    assert data.values["x"].tolist() == [1, 2, 6, 3, 3, 3, 3, 3]


def test_such_marks_are_still_labels():
    assert read("x,mode\n1,+\n2,-\n3,None\n").label.names == ("+", "-", "None")


@pytest.mark.parametrize(
    ("early", "late", "last"), [("5", "2,5", 2.5), ("0,5", "1.234", 1234), ("0.5", "1,234", 1234)]
)
def test_a_spelling_that_first_comes_late_is_read_as_it_would_be_early(early, late, last):
    content = "x;mode\n" + f"{early};a\n7;b\n" * 1000 + f"{late};a\n"
    assert read(content).values["x"][-1] == last


def test_an_exported_index_is_no_feature():
    frame = pd.DataFrame({"x": np.arange(50) / 7, "mode": ["a"] * 25 + ["b"] * 25})
    assert [variable.name for variable in read(frame.to_csv()).variables] == ["x"]


IDS = "user,mode\n" + "".join(f"u{n % 3000},{n % 2}\n" for n in range(9000))

MISTAKES = {
    "stray text": (CLEAN.replace("30", "3O"), {}, "line 3, column cost: '3O' is not a number"),
    "after blank lines": ("\n\n" + CLEAN.replace("30", "inf"), {}, "line 5, column cost: 'inf'"),
    "one percentage": (CLEAN.replace("30", "30%"), {}, "line 3, column cost: '30%'"),
    "a repeated header": (CLEAN + CLEAN, {}, "line 7, column km: 'km' is not a number"),
    "a repeated header among text": (
        "x,mode\np,a\nq,b\n" * 2,
        {},
        "line 4, .* header is there again",
    ),
    "a header taken for data": (CLEAN, {"header": False, "label": 4}, "line 1, column 1: 'km'"),
    "a stray label": ("x,mode\n1,0\n2,1\n3,l\n", {}, "line 4, column mode: 'l' is not a number"),
    "numbers among a word of one's own": (
        "x,mode\n" + "".join(f"{n},a\nn.d.,b\nn.d.,a\n" for n in range(12)),
        {},
        "line 3, column x: 'n.d.' is not a number",
    ),
    "a dash among numbered labels": ("x,mode\n1,0\n2,1\n3,-\n", {}, "line 4, column mode: '-'"),
    "a missing number": (CLEAN.replace("30", ""), {}, "line 3, column cost.*'missing: mean'"),
    "a missing label": (
        CLEAN.replace("bus", "NA"),
        {},
        "line 4, column mode: the label is missing",
    ),
    "an id": (IDS, {}, "column user of trips.csv has 3,000 different values.*'drop'"),
    "an id in a short file": (IDS[:300].rpartition("\n")[0], {}, "column user .* looks like an id"),
    "an id as the label": (IDS, {"label": "user"}, "the label, user, has 3,000 different values"),
    "one label": ("x,mode\n1,a\n2,a\n", {}, "has 1 different value"),
    "no label left": (
        CLEAN,
        {"exclude_labels": ["bus", "car", "walk"]},
        "every row .* by exclude_labels",
    ),
    "a misspelt label": (CLEAN, {"label": "mdoe"}, "unknown column 'mdoe'. Did you mean 'mode'"),
    "a class as the label": (CLEAN, {"label": "car"}, "unknown column 'car'"),
    "a misspelt column": (CLEAN, {"drop": ["cots"]}, "Did you mean 'cost'"),
    "a misspelt class": (CLEAN, {"exclude_labels": ["wakl"]}, "Did you mean 'walk'"),
    "position zero": (BODY, {"header": False, "label": 0}, "columns 1 to 4"),
    "a position, header unsaid": (BODY, {"label": 4}, "'header: true' or 'header: false'"),
    "a name with no header": (BODY, {"header": False}, "write a column's position"),
    "two of one name": (CLEAN.replace("sky", "mode"), {}, "columns 3 and 4 .* both called"),
    "a short row": (CLEAN.replace(",snow", ""), {}, "line 4 has 3 fields, but line 1 has 4"),
    "a long row": (CLEAN.replace("snow", "snow,ice"), {}, "line 4 has 5 fields"),
    "an open quotation": (CLEAN.replace("bus", '"bus'), {}, "line 4: .*quotation mark"),
    "an unclear comma": (
        'x,mode\n"1,234",a\n5,b\n',
        {},
        "line 2, column x: '1,234' could.*decimal",
    ),
    "an unclear point": ("x;mode\n1.234;a\n5;b\n", {}, "'1.234' could have"),
    "another encoding": (CLEAN.replace("sun", "été").encode("cp1252"), {}, "not utf-8.*encoding"),
    "a cut gzip": (
        gzip.compress(CLEAN.encode(), mtime=0)[:-9],
        {"name": "t.gz"},
        "t.gz is cut short",
    ),
    "not Parquet": (CLEAN, {"name": "t.parquet"}, "t.parquet can't be read"),
    "a workbook": (CLEAN, {"name": "t.xlsx"}, "t.xlsx can't be read"),
    "an empty file": ("", {}, "holds no table"),
    "a header alone": ("x,mode\n", {}, "no rows of data"),
}


@pytest.mark.parametrize(("content", "options", "message"), MISTAKES.values(), ids=MISTAKES)
def test_a_file_that_could_be_misread_is_refused_with_the_cause(content, options, message):
    with pytest.raises(UserError, match=message):
        read(content, **options)


@pytest.mark.parametrize(("decimal", "value"), [(".", 1234), (",", 1.234)])
def test_the_decimal_option_settles_an_unclear_number(decimal, value):
    assert read('x,mode\n"1,234",a\n5,b\n', decimal=decimal).values["x"].tolist() == [value, 5]


def test_a_compressed_file_with_too_many_cells_is_refused(monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 19)
    pd.DataFrame(np.ones((5, 4))).to_parquet("t.parquet")
    for content, name in ((gzip.compress(CLEAN.encode(), mtime=0), "t.gz"), (None, "t.parquet")):
        with pytest.raises(UserError, match="limit of 19 cells"):
            read(content, name)


def test_a_file_over_the_limit_is_refused_unread():
    with Path("trips.csv").open("wb") as file:
        file.truncate(opening.MAX_BYTES + 1)
    with pytest.raises(UserError, match="limit of 32,000,000,000 bytes"):
        read(None)
