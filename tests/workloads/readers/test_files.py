"""Each format is written by a library or a writer of this file's own, and read back."""

import bz2
import csv
import gzip
import io
import json
import lzma
import pickle
import sqlite3
import tarfile
import zipfile
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from polars.testing import assert_frame_equal
from sklearn.datasets import dump_svmlight_file

from harness import simulate, tables_of
from seedsweep.core.errors import UserError
from seedsweep.core.frames import Frame
from seedsweep.planning.plan import make_plan
from seedsweep.studies.study import load_study
from seedsweep_workloads.online.worlds.table import Table
from seedsweep_workloads.readers import files, opening
from seedsweep_workloads.readers.cells import as_text
from seedsweep_workloads.readers.files import read_raw_table
from seedsweep_workloads.readers.labelled import read_labelled
from seedsweep_workloads.readers.options import TableFile


def delimited(path, frame, **options):
    frame.to_csv(path, index=False, **options)


def joined(path, frame, separator):
    rows = [frame.columns, *frame.astype(str).to_numpy()]
    Path(path).write_text("".join(separator.join(row) + "\n" for row in rows))


def recbole(path, frame):
    kinds = {n: f"{n}:{'float' if frame[n].dtype.kind in 'if' else 'token'}" for n in frame}
    delimited(path, frame.rename(columns=kinds), sep="\t")


def json_lines(path, frame):
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in frame.to_dict("records")))


def arff(path, frame):
    def spelt(cell):
        if not isinstance(cell, str):
            return repr(cell)
        return "'" + cell.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n") + "'"

    head = [
        f"@ATTRIBUTE {spelt(n)} {'real' if frame[n].dtype.kind in 'if' else 'string'}"
        for n in frame
    ]
    rows = [", ".join(map(spelt, row.values())) for row in frame.to_dict("records")]
    Path(path).write_text("\n".join(["% A, table", "@RELATION t", *head, "@DATA", "% it's", *rows]))


def workbook(path, frame):
    book = openpyxl.Workbook()
    for row in [["An export"], [], list(frame), *frame.astype(object).to_numpy().tolist()]:
        book.active.append(row)
    book.create_sheet("Notes").append(["made", "today"])
    book.save(path)


WRITERS = {
    "t.csv": delimited,
    "quoted.csv": partial(delimited, quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "semicolons.csv": partial(delimited, sep=";"),
    "t.tsv": partial(delimited, sep="\t"),
    "quoted.tsv": partial(delimited, sep="\t", quoting=csv.QUOTE_NONNUMERIC),
    "raw.tsv": partial(joined, separator="\t"),
    "t.dat": partial(joined, separator="::"),
    "t.inter": recbole,
    "t.parquet": lambda path, frame: frame.to_parquet(path),
    "t.jsonl": json_lines,
    "t.arff": arff,
    "t.xlsx": workbook,
}


def packed(name):
    """The file as it is, gzipped, and as a download's zip."""
    Path(f"{name}.gz").write_bytes(gzip.compress(Path(name).read_bytes()))
    with zipfile.ZipFile(f"{name}.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.write(name, f"data/{name}")
        for other in "data/", "data/README.txt", f"__MACOSX/._{name}":
            archive.writestr(other, "")
    return [Path(name + ending).absolute() for ending in ("", ".gz", ".zip")]


def trips():
    rng = np.random.default_rng(0)
    km, stops = rng.gamma(2, 3, 200).round(3), rng.integers(0, 6, 200)
    sky = rng.choice(["sun", "light rain", "snow"], 200)
    return pd.DataFrame({"km": km, "stops": stops, "sky": sky, "label": (km > 4) + (stops > 2) * 1})


def replicas(path):
    world = {"kind": "table", "path": path, "label": "label"}
    plan = make_plan(load_study({"world": world, "seeds": 2, "policies": ["linucb"]}))
    return tables_of(plan)["replicas"]


def test_one_table_gives_one_result_in_every_format():
    frame = trips()
    delimited("clean.csv", frame)
    expected = replicas("clean.csv")
    assert expected["accuracy"].min() > 0.6
    for name, write in WRITERS.items():
        write(name, frame)
        for path in packed(name):
            assert_frame_equal(replicas(path), expected, check_exact=True)
    numbers = pd.get_dummies(frame.drop(columns="label"), dtype=float)
    dump_svmlight_file(numbers, frame.label, "t.svm", zero_based=False)
    for source in *packed("t.svm"), frame, pl.from_pandas(frame), pa.table(frame):
        assert_frame_equal(replicas(source), expected, check_exact=True)


def test_one_set_of_ratings_gives_one_result_in_every_format():
    rng = np.random.default_rng(0)
    columns = {"user": 10**14 + rng.integers(30, size=400), "item": rng.integers(40, size=400)}
    frame = pd.DataFrame(columns | {"rating": rng.integers(2, 11, 400) / 2, "time": range(400)})
    results = []
    for name, write in WRITERS.items():
        write(name, frame)
        world = {"kind": "ratings", "path": Path(name).absolute(), "split": "time"}
        results.append(simulate(world=world, seeds=1, policies=["popular"], log="steps")["steps"])
    assert len(results[0]) > 100
    for result in results:
        assert_frame_equal(result, results[0], check_exact=True)


PIECES = [*"ab7 ,;|:\"'\\%{}#?\t\n", '""', "::", "é", "经典", "सिनेमा", "🙂", "NA", "1e5", "007"]


@pytest.mark.parametrize("name", WRITERS)
def test_random_tables_with_awkward_text_read_back_equal(name, monkeypatch):
    unquotable = {"raw.tsv": "\t\n", "t.dat": ":\n"}.get(name, "")
    pieces = [piece for piece in PIECES if not set(piece) & set(unquotable)]
    for seed in range(60):
        rng = np.random.default_rng(seed)
        monkeypatch.setattr(opening, "BLOCK", int(rng.choice([300, 4_000_000])))
        rows = int(rng.integers(1, 40))
        frame = pd.DataFrame({"id": [str(10**18 + row) for row in range(rows)]})
        for column in range(rng.integers(2, 5)):
            cells = ["".join(rng.choice(pieces, rng.integers(6))).strip() for _ in range(rows)]
            # With no quoting of its own, a format can't tell such a cell from a quoted one.
            frame[f"text {column}"] = [
                c + "." if unquotable and c.endswith('"') else c for c in cells
            ]
        WRITERS[name](name, frame)
        table = read_raw_table(TableFile(path=name), ["id"])
        found = [as_text(table.cells[column]).to_pylist() for column in range(len(table.names))]
        assert list(zip(*found, strict=True)) == list(frame.itertuples(False, None)), seed


def test_random_sparse_numbers_read_back_equal_from_libsvm():
    for seed in range(20):
        rng = np.random.default_rng(seed)
        numbers = rng.normal(size=(30, 6)).round(5) * (rng.random((30, 6)) < 0.4)
        labels = rng.choice([-1, 1], 30)
        dump_svmlight_file(numbers, labels, "t", zero_based=False, comment="no suffix")
        table = read_raw_table(TableFile(path="t"), [])
        assert np.array_equal([*table.cells.values()], [labels, *numbers.T])


@pytest.mark.parametrize("titles", [['"Night songs', "Third", 'Fourth 12"'], ['"Big Joe" Smith']])
def test_a_quotation_mark_in_a_tsv_is_text(titles):
    joined("t.tsv", pd.DataFrame({"id": range(len(titles)), "title": titles}), "\t")
    assert read_raw_table(TableFile(path="t.tsv"), ["id"]).cells[1].to_pylist() == titles


@pytest.mark.parametrize(
    ("name", "place"),
    [("t.csv", "line 152"), ("t.jsonl", "line 151"), ("t.arff", "line 159"), ("t.xlsx", "row 154")],
)
def test_an_error_far_down_names_its_place(name, place, monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 500)
    frame = trips().astype({"km": object})
    frame.loc[150, "km"] = "far"
    WRITERS[name](name, frame)
    with pytest.raises(UserError, match=f"{name}, {place}, column km: 'far' is not a number"):
        replicas(name)


def test_a_json_key_may_come_late_and_change_its_type(monkeypatch):
    monkeypatch.setattr(opening, "BLOCK", 2000)
    records = [{"id": 1}] * 400 + [{"id": 2**64 - 1, "day": "2024-01-02"}, {"id": "x", "day": 3.5}]
    Path("t.jsonl").write_text("\n".join(map(json.dumps, records)))
    for wanted in None, ["id", "Day"]:
        table = read_raw_table(TableFile(path="t.jsonl"), [], wanted)
        assert table.cells[0].to_pylist()[-3:] == ["1", str(2**64 - 1), "x"]
        assert table.cells[1].to_pylist() == [""] * 400 + ["2024-01-02", "3.5"]


def test_arff_has_nominal_numbers_and_missing_values():
    Path("t.arff").write_text(
        "@relation t\n@attribute a {1,2}\n@attribute b real\n@data\n1,?\n2,3\n"
    )
    table = read_raw_table(TableFile(path="t.arff"), [])
    assert (table.contents.categorical, table.is_missing(1).tolist()) == ({0}, [True, False])


def test_missing_cells_are_the_same_before_and_after_a_column_is_encoded():
    Path("t.csv").write_text("id,note\n1,N/A\n2,nan bread\n3,\n4,None\n")
    table = read_raw_table(TableFile(path="t.csv"), [])
    assert table.is_missing(1).tolist() == [True, False, True, False]
    table.text(1)
    assert table.is_missing(1).tolist() == [True, False, True, False]


def test_one_of_several_tables_must_be_named():
    with pd.ExcelWriter("t.xlsx") as book, zipfile.ZipFile("t.zip", "w") as archive:
        for rows, name in enumerate(["train", "test"], 3):
            trips()[:rows].to_excel(book, sheet_name=name, index=False)
            archive.writestr(f"{name}.csv", trips().to_csv())
    with pytest.raises(UserError, match=r"has the sheets train, test\. .*'sheet:'"):
        replicas("t.xlsx")
    assert read_raw_table(TableFile(path="t.xlsx", sheet="test"), []).rows == 4
    with pytest.raises(UserError, match=r"train\.csv, test\.csv\. Unpack it"):
        replicas("t.zip")


def test_other_formats_are_refused_by_name():
    text, frame = trips().to_csv().encode(), trips()
    with closing(sqlite3.connect("a")) as database, tarfile.open("b.tar.gz", "w:gz") as archive:
        frame.to_sql("trips", database)
        archive.addfile(tarfile.TarInfo("t.csv"))
    np.save(array := io.BytesIO(), np.ones(3))
    frame.to_feather("c")
    for content, name in [
        (Path("a").read_bytes(), "SQLite"),
        (Path("b.tar.gz").read_bytes(), "tar"),
        (Path("c").read_bytes(), "Feather"),
        (bz2.compress(text), "bzip2"),
        (lzma.compress(text), "xz"),
        (pa.compress(text, "zstd", asbytes=True), "Zstandard"),
        (pickle.dumps(frame), "pickle"),
        (array.getvalue(), "NumPy"),
        (frame.to_html().encode(), "HTML"),
        (frame.to_json(orient="records").encode(), "JSON array"),
        (bytes.fromhex("d0cf11e0a1b11ae1"), "xls workbook"),
    ]:
        Path("t.csv").write_bytes(content)
        with pytest.raises(UserError, match=f"t.csv is .*{name}"):
            replicas("t.csv")


@pytest.mark.parametrize(
    ("unit", "limit"),
    [
        (b"1,0\n", "(cells in use|lines)"),
        (b"\n", "lines"),
        (b"x", "characters in a line"),
        (b"x" * 9999 + b",0\n", "bytes"),
    ],
    ids=["rows", "blank lines", "one line", "long cells"],
)
def test_a_small_file_that_unpacks_past_a_limit_is_refused_early(unit, limit, monkeypatch):
    piece, parsed = gzip.compress(unit * (10_000_000 // len(unit))), []
    Path("t.csv.gz").write_bytes(gzip.compress(b"x,label\n" + b"1,0\n" * 999) + piece * 500)
    monkeypatch.setattr(files, "as_text", lambda cells: parsed.append(cells.nbytes) or cells)
    with pytest.raises(UserError, match=f"over the limit of [0-9,]+ {limit}"):
        replicas("t.csv.gz")
    assert sum(parsed) < 1e9


def test_only_the_columns_in_use_count_towards_the_limit(monkeypatch):
    monkeypatch.setattr(files, "MAX_CELLS", 400)
    for name in "t.csv", "t.jsonl", "t.parquet":
        WRITERS[name](name, trips())
        assert read_raw_table(TableFile(path=name), ["km"], ["km", "sky", "absent"]).rows == 200


def test_a_frame_is_identified_by_its_contents():
    frame = trips()
    chunked = pa.concat_tables([pa.table(frame)[:70], pa.table(frame)[70:]])
    alike = frame, frame.set_axis(range(5, 205)), pl.from_pandas(frame), chunked
    assert len({Frame.of(each).digest for each in alike}) == 1

    def fingerprint(data):
        study = {"world": {"kind": "table", "path": data, "label": "label"}, "policies": "ucb"}
        return next(iter(make_plan(load_study(study)).estimates)).fingerprint

    before = fingerprint(frame)
    assert fingerprint(pl.from_pandas(frame)) == before
    frame.loc[199, "km"] += 0.001
    assert fingerprint(frame) != before


def test_a_frame_is_refused_where_a_file_is_no_table():
    Path("mine.py").write_text(
        "class Mine:\n"
        "    def __init__(self, data=None): pass\n"
        "    def choose(self, x): pass\n"
        "    def learn(self, x, a, r): pass\n"
    )
    with pytest.raises(UserError, match="data can't be a frame"):
        load_study({"world": "linear", "policies": [{"kind": "mine.py:Mine", "data": trips()}]})


def columns_of(source, **options):
    """Each column of the context: its numbers, or its levels."""
    table = Table(
        path=source if isinstance(source, str) else Frame.of(source), label="y", **options
    )
    columns = read_labelled(table, "label", "y").columns
    return {name: list(levels or values) for name, (values, levels) in columns.items()}


def test_a_tab_at_a_lines_end_does_not_let_quotation_marks_swallow_rows():
    Path("t.tsv").write_text('a\tb\ty\n1\t"Weird\t0\n2\tx\t1\n3\t12"\t0\n4\tx\t1\t\n')
    assert columns_of("t.tsv")["a"] == [1, 2, 3, 4]


def test_quotation_marks_that_are_escaped_by_a_backslash():
    Path("t.csv").write_text('"a";"y"\n"The \\"Myth\\"; I";"0"\n"B";"1"\n')
    assert columns_of("t.csv")["a"] == ["B", 'The "Myth"; I']


@pytest.mark.parametrize("name", ["t.xlsx", "t.jsonl", "t.parquet"])
def test_typed_numbers_are_untouched_by_a_decimal_comma_beside_them(name):
    WRITERS[name](name, pd.DataFrame({"a": ["0,5", "1,5"], "b": [1.125, 2.375], "y": [0, 1]}))
    for options in {}, {"decimal": ","}:
        assert columns_of(name, **options) == {"a": [0.5, 1.5], "b": [1.125, 2.375]}


def test_a_frames_unusual_columns_keep_their_meaning():
    frame = pd.DataFrame(
        {
            "list": [[1, 200], [3, None]],
            "bytes": [b"1.5", b"2"],
            "bins": pd.cut([1, 9], [0, 5, 10]),
            "codes": pd.Categorical([7, 8]),
            "sparse": pd.arrays.SparseArray([0.0, 2.0]),
            "mixed": [1, "x"],
            "month": pd.period_range("2024-01", periods=2, freq="M"),
            "y": [0, 1],
        }
    )
    assert columns_of(frame.set_index("codes", drop=False)) == {
        "list": ["3", "'1\\n200'"],
        "bytes": [1.5, 2],
        "bins": ["(0, 5]", "(5, 10]"],
        "codes": ["7", "8"],
        "sparse": [0, 2],
        "mixed": ["1", "x"],
        "month": ["2024-01", "2024-02"],
    }


@pytest.mark.parametrize("inside", ["|", "::"])
def test_bars_within_cells_are_not_taken_for_the_separator(inside):
    Path("t.csv").write_text(f"A{inside}B,1,0\nC{inside}D,2,1\n")
    assert len(read_raw_table(TableFile(path="t.csv", header=False), []).names) == 3


def test_a_first_row_with_one_value_is_no_title():
    Path("t.csv").write_text(",1\n2,0\n")
    assert read_raw_table(TableFile(path="t.csv", header=False), []).rows == 2
