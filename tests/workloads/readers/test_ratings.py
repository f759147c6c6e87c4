import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from harness import ranking_of
from seedsweep.core.errors import UserError
from seedsweep_workloads.ranking.worlds.ratings import RatingsWorld

CLEAN = "userId,movieId,rating,timestamp\n7,b,4.5,30\n7,a,2,20\n007,b,5,10\n7,b,1,40\n"
READ = [("007", "b", 5, 10), ("7", "a", 2, 20), ("7", "b", 4.5, 30)]
ROWS = [line.split(",") for line in CLEAN.splitlines()[1:]]


def reviews():
    return "".join(
        json.dumps(
            {"rating": float(r), "title": "x", "images": [], "asin": f"variant{t}"}
            | {"parent_asin": item, "user_id": user, "timestamp": int(t)}
        )
        + "\n"
        for user, item, r, t in ROWS
    )


def load(content, name="r.csv", **settings):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return RatingsWorld(path=name, **{"split": "time"} | settings).load()


def rows(ratings):
    ids = ratings.user_ids.take(ratings.user), ratings.item_ids.take(ratings.item)
    return list(zip(*(part.to_pylist() for part in ids), ratings.value, ratings.time, strict=True))


def with_items(content, name="items.csv", **settings):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return load(CLEAN, items=name, **settings)


@pytest.mark.parametrize(
    ("content", "name", "settings"),
    [
        (CLEAN, "r.csv", {}),
        (reviews(), "All_Beauty.jsonl", {}),
        (gzip.compress(reviews().encode(), mtime=0), "All_Beauty.jsonl.gz", {}),
        ("\ufeff" + reviews().replace("\n", "\r\n\r\n"), "R.JSONL", {}),
        (
            gzip.compress(CLEAN.replace("userId,movieId", "user_id,parent_asin").encode(), mtime=0),
            "r.csv.gz",
            {},
        ),
        ("\n".join("::".join(row) for row in ROWS), "ratings.dat", {}),
        ("\n".join("\t".join(row) for row in ROWS), "u.data", {}),
        (CLEAN, "ratings.dat", {}),
        (CLEAN.partition("\n")[2], "r.csv", {"header": False}),
        (CLEAN.replace(",", ";").replace(".", ","), "r.csv", {}),
        ("Our ratings, 2024\n\n" + CLEAN.replace("userId", " User ID") + ",,,\n", "r.csv", {}),
        (CLEAN.replace("\n7,", "\n7.0,"), "r.csv", {}),
        (CLEAN.replace("b,1", "B,1"), "r.csv", {"case_sensitive": False}),
        (CLEAN + "8,a,,50\n,a,3,60\n8,b,3,NA\nNone,a,3,1\n", "r.csv", {"missing": "drop"}),
        ("\n".join(CLEAN.splitlines()[:1] + CLEAN.splitlines()[:0:-1]), "r.csv", {}),
        (
            "who,what,mark,when\n" + CLEAN.partition("\n")[2],
            "r.csv",
            {"user": "Who", "item": 2, "rating": "mark", "time": -1},
        ),
    ],
)
def test_each_form_of_a_file_gives_the_same_ratings_with_the_earliest_of_a_pair(
    content, name, settings
):
    assert rows(load(content, name, **settings).ratings) == READ


def test_parquet_is_read_with_its_numbers_and_dates():
    days = pd.to_datetime(["1970-01-03", "1970-01-02"])
    pd.DataFrame({"user": [2, 1], "item": [5.0, 6.0], "stars": [1, 2], "date": days}).to_parquet(
        "r.parquet"
    )
    found = RatingsWorld(path="r.parquet", split="time").load().ratings
    assert rows(found) == [("1", "6", 2, 86_400), ("2", "5", 1, 172_800)]


@pytest.mark.parametrize(
    ("times", "settings"),
    [
        (["2024-01-13", "2024-02-01 10:00"], {}),
        (["13/01/2024", "01/02/2024"], {}),
        (["01/13/2024", "02/01/2024"], {}),
        (["13.01.2024 23:59", "01.02.2024 00:01"], {}),
        (["Jan 13 2024", "Feb 1 2024"], {}),
        (["2024-01-13T23:00+05:00", "2024-01-13T20:00Z"], {}),
        (["02/01/24", "01/02/24"], {"time_format": "%d/%m/%y"}),
    ],
)
def test_dates_are_put_in_their_order(times, settings):
    content = f"user,item,rating,date\na,x,5,{times[0]}\nb,x,5,{times[1]}\n"
    first, second = load(content, **settings).ratings.time
    assert 0 < second - first < 32 * 86_400


def test_times_that_nothing_needs_are_not_read():
    assert load("user,item,rating,date\na,x,5,spring\n", split="random").ratings.time is None


def test_clicks_need_no_ratings():
    Path("r.csv").write_text("user,item\n" + "".join(f"{n},x\n" for n in range(9)))
    world = {"kind": "ratings", "path": Path("r.csv").absolute(), "implicit": True}
    assert ranking_of(world).interactions.is_relevant.tolist() == [True] * 9


def test_ids_can_differ_by_case_alone():
    assert len(load(CLEAN.replace("b,1", "B,1"), case_sensitive=True).ratings.item_ids) == 3


def test_what_was_dropped_is_reported():
    notes = "\n".join(load(CLEAN + "8,a,,50\n", missing="drop").about.notes)
    assert "r.csv: 5 rows" in notes
    assert "user from userId, item from movieId, rating from rating, time from timestamp" in notes
    assert "1 for a missing value, and 1 that repeat a pair" in notes


@pytest.mark.parametrize(
    ("content", "name", "settings", "texts"),
    [
        (
            'movieId,title,genres\nb,"Up, Up",A|B\nz,No,C\nb,Again,D\n',
            "m.csv",
            {},
            [None, "Up, Up A|B"],
        ),
        ("Films\n\nID;Name\nA;Ant\nb;Bee\n", "m.csv", {}, ["Ant", "Bee"]),
        (
            "sku,title,blurb\na,Ant,small\n",
            "m.csv",
            {"item_key": "sku", "text": "blurb"},
            ["small", None],
        ),
        (
            '{"title": "Soap", "description": ["Mild", "pure"], "parent_asin": "a"}\n'
            '{"title": null, "categories": [["Hair", "Gel \\ud83d"]], "parent_asin": "b"}\n',
            "meta.jsonl",
            {},
            ["Soap Mild pure ", "  Hair Gel ?"],
        ),
    ],
)
def test_metadata_becomes_a_text_for_each_rated_item(content, name, settings, texts):
    assert with_items(content, name, **settings).ratings.texts.to_pylist() == texts


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("movies.dat", '1::"Léon" (1994)::Crime Drama'),
        ("u.item", '1|"Léon" (1994)|01-Jan-1994||url|' + "|".join("0000001010000000000")),
    ],
)
def test_the_films_of_older_movielens_editions(name, line):
    Path(name).write_text(line + "\n", encoding="latin-1")
    texts = load("5::1::4::100\n", "ratings.dat", items=name).ratings.texts
    assert texts.to_pylist() == ['"Léon" (1994) Crime Drama']


def test_amazon_reviews_join_their_metadata_by_the_parent_product(real_data):
    files = {
        "path": real_data / "amazon/Software_sample.jsonl",
        "items": real_data / "amazon/meta_Software_sample.jsonl",
    }
    for settings, unjoined in (({}, 0), ({"item": "asin"}, 48)):
        ratings = RatingsWorld(**files, **settings).load().ratings
        assert ratings.texts.take(ratings.item).null_count == unjoined


def test_raw_amazon_metadata_and_missing_items_are_reported(real_data):
    items = real_data / "amazon/meta_Patio_sample.jsonl"
    Path("r.csv").write_text(
        "user,item,rating\n" + "".join(f"{n},B074C2TTV8,5\n{n},?!,5\n" for n in range(9))
    )
    notes = ranking_of(
        {"kind": "ratings", "path": Path("r.csv").absolute(), "items": items}
    ).about.notes
    assert "  item from parent_asin, text from title, description, categories" in notes
    assert "1 item with no metadata, and 0 more with no term" in "".join(notes)


MANY = "".join(json.dumps({"user": n * 7919, "item": n, "rating": 5}) + "\n" for n in range(9999))


@pytest.mark.parametrize(
    ("content", "name", "settings", "message"),
    [
        (
            gzip.compress(MANY.encode(), mtime=0)[:30_000],
            "r.jsonl.gz",
            {},
            "r.jsonl.gz is cut short",
        ),
        (CLEAN, "r.csv.gz", {}, "r.csv.gz can't be read: Not a gzipped file"),
        (
            reviews()[:-20],
            "r.jsonl",
            {},
            r"r.jsonl, line 4 is not a JSON object: .* at character \d+",
        ),
        ("[\n" + reviews() + "]", "r.json", {}, "r.json is a JSON array"),
        (reviews() + "[1]", "r.jsonl", {}, "line 5 is not a JSON object: it should hold one"),
        (
            reviews().replace("2.0", '"two"'),
            "r.jsonl",
            {},
            "r.jsonl, line 2, column rating: 'two' is not a number",
        ),
        (
            reviews().replace("2.0", "true"),
            "r.jsonl",
            {},
            "line 2, column rating: 'True' is not a number",
        ),
        (
            reviews().replace("2.0", "null"),
            "r.jsonl",
            {},
            "line 2, column rating: the rating is missing",
        ),
        (
            reviews().replace('"user_id": "007", ', ""),
            "r.jsonl",
            {},
            "line 3, column user_id: the user is missing",
        ),
        (reviews(), "r.jsonl", {"user": 1}, "have no positions"),
        (
            CLEAN.replace(",2,", ",inf,"),
            "r.csv",
            {},
            "r.csv, line 3, column rating: 'inf' is not a number",
        ),
        (
            "user,item,rating,time\na,x,good,1\n",
            "r.csv",
            {},
            "line 2, column rating: 'good' is not a number",
        ),
        (
            "1::2::3::4\n1::3::4\n",
            "ratings.dat",
            {},
            "ratings.dat, line 2 has 3 fields, but MovieLens's layout has 4",
        ),
        (CLEAN.partition("\n")[2], "r.csv", {}, "which column of r.csv is the user.*header: false"),
        ("user,item\na,x\n", "r.csv", {}, "is the rating.*implicit: true"),
        ("user,item,rating\na,x,5\n", "r.csv", {}, "is the time.*'split: time' needs"),
        (CLEAN, "r.csv", {"rating": "ratng"}, "Did you mean 'rating'"),
        (CLEAN, "r.csv", {"item": "userId"}, "can't be both the user and the item"),
        (
            CLEAN.replace("b,1", "B,1"),
            "r.csv",
            {},
            "line 5, column movieId: 'B' and 'b' differ only in letter case",
        ),
        (
            "user,item,rating,date\na,x,5,01/02/2024\n",
            "r.csv",
            {},
            "line 2, .* the day or the month first",
        ),
        (
            "user,item,rating,date\na,x,5,2024-01-01\nb,x,5,soon\n",
            "r.csv",
            {},
            "line 3, .*'soon' can't be read",
        ),
        (CLEAN, "r.csv", {"time_format": "%Q"}, "bad directive"),
        (CLEAN.partition("\n")[0], "r.csv", {}, "no rows of data"),
        ("", "r.jsonl", {}, "no rows of data"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_a_bad_file_gets_one_message_with_its_place(content, name, settings, message):
    with pytest.raises(UserError, match=message):
        load(content, name, **settings)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("movieId,title\nq,Up\n", "m.csv", "m.csv matches no item of r.csv: .* 'q', .* 'b'"),
        ("sku,title\na,Up\n", "m.csv", "which column of m.csv is the item.*'item_key:'"),
        ("movieId,year\na,1999\n", "m.csv", "which column of m.csv is the text"),
        ('{"parent_asin": "a"}\n{"title', "m.jsonl", "m.jsonl, line 2 is not a JSON object"),
    ],
)
def test_bad_metadata_is_blamed_on_its_own_file(content, name, message):
    with pytest.raises(UserError, match=message) as error:
        with_items(content, name)
    assert error.value.keys == ("items",)


def test_errors_about_the_sheet_of_items_name_its_own_key():
    with pd.ExcelWriter("m.xlsx") as book:
        for name in "old", "new":
            films = pd.DataFrame({"movieId": ["a"], "title": [name]})
            films.to_excel(book, sheet_name=name, index=False)
    with pytest.raises(UserError, match="Name one with 'item_sheet:'"):
        load(CLEAN, items="m.xlsx")
    with pytest.raises(UserError, match="unknown sheet 'newer'") as error:
        load(CLEAN, items="m.xlsx", item_sheet="newer")
    assert error.value.keys == ("item_sheet",)
    assert load(CLEAN, items="m.xlsx", item_sheet="new").ratings.texts[0].as_py() == "new"


HEADLESS = CLEAN.partition("\n")[2]


def test_without_a_header_the_time_is_never_taken_from_the_ratings():
    assert load(HEADLESS, header=False, implicit=True).ratings.time.tolist() == [10, 20, 30]
    clicks = load("1,1,1700000009\n1,2,1700000001\n", header=False, implicit=True)
    assert clicks.ratings.time.tolist() == [1700000009, 1700000001]
    with pytest.raises(UserError, match="is the time"):
        load("1,1,5\n1,2,4\n", header=False, implicit=True)


def test_without_a_header_a_time_is_found_by_its_look():
    taobao = load("1,2268318,2520377,pv,1511544070\n", header=False, implicit=True)
    assert taobao.ratings.time.tolist() == [1511544070]
    yoochoose = "1,1970-01-02T00:00:00Z,214536502,0\n"
    with pytest.raises(UserError, match="Give their positions"):
        load(yoochoose, header=False, implicit=True)
    assert load(yoochoose, header=False, implicit=True, item=3).ratings.time.tolist() == [86_400]


def test_amazons_headerless_order_must_be_stated():
    content = "B00004U9V2,A1Q6MUU0B2ZDQG,2,1276560000\n0143026860,A3HO2SQDCZIE9S,5,1262822400\n"
    with pytest.raises(UserError, match="'user: 2, item: 1'"):
        load(content, header=False)
    found = rows(load(content, header=False, user=2, item=1).ratings)
    assert found[0] == ("A1Q6MUU0B2ZDQG", "B00004U9V2", 2, 1276560000)


def test_no_first_row_is_lost_to_a_header_that_is_not_there():
    texts = with_items("a,Ant\nb,Bee\n", item_key=1, text=[2]).ratings.texts
    assert texts.to_pylist() == ["Ant", "Bee"]
    with pytest.raises(UserError, match=r"first row of r\.csv may be data"):
        load(HEADLESS, user=1, item=2, rating=3, time=4)


def test_long_ids_stay_exact_beside_a_null():
    users = [10**18 + n for n in range(5)]
    frame = pd.DataFrame({"user": pd.array([*users, None], "Int64"), "item": 1, "rating": 5})
    pq.write_table(pa.table(frame).replace_schema_metadata(), "r.parquet")
    frame.to_json("r.jsonl", orient="records", lines=True)
    for name in "r.parquet", "r.jsonl":
        found = RatingsWorld(path=name, missing="drop").load().ratings
        assert found.user_ids.to_pylist() == [*map(str, users)]


@pytest.mark.parametrize(
    ("name", "ids"),
    [
        ("r.csv", ["9.78000E+12", "9.78002E+12", "1"]),
        ("r.csv", ["1234567890123450000", "1234567890123460000", "2234567890123460000"]),
        ("r.parquet", [1e18, 2e18, 3.0]),
        ("r.parquet", np.array([1e8, 2e8, 3], np.float32)),
        ("r.xlsx", [4111111111111110, 4111111111111120, 3]),
    ],
)
def test_rounded_ids_are_refused_unless_the_study_accepts_them(name, ids):
    frame = pd.DataFrame({"user": 1, "item": ids, "rating": 5})
    {"r.csv": frame.to_csv, "r.parquet": frame.to_parquet, "r.xlsx": frame.to_excel}[name](name)
    with pytest.raises(UserError, match=r"column item: the id .* rounded.*'rounded_ids: true'"):
        RatingsWorld(path=name).load()
    assert len(RatingsWorld(path=name, rounded_ids=True).load().ratings.item_ids) == 3


@pytest.mark.parametrize(
    ("earlier", "later", "message", "time_format"),
    [
        ("1700000000000", "1700000001", "finer unit than 1700000001.*time_format: unix", "unix"),
        ("1700000000000000", "1700000001000", "finer unit", "unix"),
        ("31102019", "01112019", "time_format: '%d%m%Y'", "%d%m%Y"),
        ("12312019", "1012020", "time_format: '%m%d%Y'", "%m%d%Y"),
        ("12.2019", "01.2020", "time_format: '%m.%Y'", "%m.%Y"),
        ("311020191030", "011120190900", "time_format: '%d%m%Y%H%M'", "%d%m%Y%H%M"),
        ("20191031", "20191101", None, None),
        ("11/13/2019 11:00:00 PM", "11/14/2019 12:30:00 AM", None, None),
        ("13/11/2019 12:10 pm", "13/11/2019 1:05 pm", None, None),
    ],
)
def test_times_are_in_order_or_the_setting_is_named(earlier, later, message, time_format):
    content = f"user,item,rating,time\na,x,5,{earlier}\nb,x,5,{later}\n"
    for unknown in ("", "c,x,5,0\n") if message else ():
        with pytest.raises(UserError, match=message):
            load(content + unknown)
    first, second = load(content, time_format=time_format).ratings.time
    assert first < second


def test_the_films_of_movielens_10m_are_never_garbled():
    Path("movies.dat").write_text("1::Misérables::Drama\n", encoding="utf-8")
    with pytest.raises(UserError, match="add 'encoding: utf-8'"):
        load("5::1::4::100\n", "ratings.dat", items="movies.dat")
    found = load("5::1::4::100\n", "ratings.dat", items="movies.dat", encoding="utf-8")
    assert found.ratings.texts.to_pylist() == ["Misérables Drama"]


def test_recboles_items_have_their_titles_and_classes():
    content = "item_id:token\tmovie_title:token_seq\tyear:token\tclass:token_seq\na\tUp\t9\tKids\n"
    assert with_items(content, "ml.item").ratings.texts.to_pylist() == ["Up Kids", None]


def test_of_many_repeats_the_earliest_is_kept_as_pandas_finds():
    frame = pd.DataFrame(np.random.default_rng(0).integers(12, size=(3000, 4)))
    frame.columns = ["user", "item", "rating", "time"]
    expected = frame.sort_values("time", kind="stable").drop_duplicates(["user", "item"])
    expected = expected.astype({"user": str, "item": str}).itertuples(index=False, name=None)
    assert rows(load(frame.to_csv(index=False)).ratings) == sorted(expected)
