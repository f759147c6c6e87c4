"""A file of metadata as one text for each rated item."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seedsweep.interface import UserError
from seedsweep_workloads.readers.cells import as_text
from seedsweep_workloads.readers.files import read_raw_table
from seedsweep_workloads.readers.ids import Ids, read_ids
from seedsweep_workloads.readers.options import RatingsFile, TableFile
from seedsweep_workloads.readers.raw_table import RawTable
from seedsweep_workloads.readers.roles import USUAL_NAMES, find_column, which_column_error

_RECBOLE_TEXTS = "movie_title", "genre", "class"


class _ItemFile(TableFile):
    sheet_key = "item_sheet"


def read_texts(
    options: RatingsFile, rated: Ids, rated_column: str, notes: list[str]
) -> pa.Array | None:
    """Returns each rated item's text, or None if the study names no file of them.

    The text is null for an item that the file doesn't have. `rated_column` is the name of the
    items' column in the ratings. How the file was read is added to `notes`.
    """
    if options.items is None:
        return None
    try:
        return _read_texts(options, rated, rated_column, notes)
    except UserError as error:
        if error.keys == ("path",):  # the readers blame `path` for whichever file they read
            error.keys = ("items",)
        raise


def _read_texts(options: RatingsFile, rated: Ids, rated_column: str, notes: list[str]) -> pa.Array:
    usual_keys = [*USUAL_NAMES["item"], "id"]
    if rated_column:
        usual_keys.insert(0, rated_column)
    table = _read_item_file(options, usual_keys)
    key = find_column(table, options.item_key, usual_keys, "item_key")
    if key is None:
        raise which_column_error(table, "the item", "item_key")
    columns = _text_columns(table, options.text)

    ids = read_ids(table, key, options.case_sensitive, options.rounded_ids)
    is_repeat = pd.Index(ids.codes).duplicated()
    by_key = _joined_texts(table, columns).set_axis(ids.keys[ids.codes])
    matched = by_key[~is_repeat].reindex(rated.keys)
    if matched.isna().all():
        raise UserError(
            f"{table.file} matches no item of {options.path.name}: its column "
            f"{table.reference(key)} starts with {table.cell(key)!r}, and the ratings with "
            f"{rated.names[rated.codes[0]]!r}. Are they of one data set? If so, name the columns "
            "that join them with 'item:' and 'item_key:'.",
            "path",
        )
    notes += [
        str(table),
        f"  item from {table.name(key)}, text from {', '.join(map(table.name, columns))}",
        f"  rows dropped: {len(ids.keys) - matched.count():,} of items that no one rated, and "
        f"{is_repeat.sum():,} that repeat an item",
    ]
    return pa.array(matched, pa.large_string())


def _read_item_file(options: RatingsFile, usual_keys: list[str]) -> RawTable:
    """Reads the columns that could be the items' ids or their texts."""
    assert options.items
    keys = usual_keys if options.item_key is None else [options.item_key]
    texts = options.text or [*USUAL_NAMES["text"], *_RECBOLE_TEXTS]
    wanted = [*keys, *texts]
    names = [each for each in wanted if isinstance(each, str)]
    # With positions alone, a header does no harm as a row: it is one more item that no one rated.
    item_file = _ItemFile(
        path=options.items, header=bool(names), encoding=options.encoding, sheet=options.item_sheet
    )
    return read_raw_table(item_file, names or usual_keys, wanted)


def _text_columns(table: RawTable, stated: list[str | int]) -> list[int]:
    """Returns the stated columns of text, or else all those with a usual name."""
    if stated:
        return [table.find(each, "text") for each in stated]
    recbole = [c for c in table.named(_RECBOLE_TEXTS) if table.names[c].endswith(":token_seq")]
    columns = table.named(USUAL_NAMES["text"]) + recbole
    if not columns:
        raise which_column_error(table, "the text", "text")
    return columns


def _joined_texts(table: RawTable, columns: list[int]) -> pd.Series:
    """Returns each row's cells in these columns, as one line of text."""
    cells = [as_text(table.cells[column]).cast(pa.large_string()) for column in columns]
    texts: pd.Series = pc.binary_join_element_wise(
        *cells, pa.scalar(" ", pa.large_string())
    ).to_pandas()
    return texts.str.replace("\n", " ")
