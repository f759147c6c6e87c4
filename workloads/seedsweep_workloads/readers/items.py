"""A file of metadata as one text for each rated item."""

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from seedsweep.interface import UserError
from seedsweep_workloads.readers.files import read_sheet
from seedsweep_workloads.readers.ids import Ids, read_ids
from seedsweep_workloads.readers.options import RatingsFile, TableFile
from seedsweep_workloads.readers.roles import USUAL_NAMES, find_column, lacking
from seedsweep_workloads.readers.sheet import as_text

_RECBOLE_TEXTS = "movie_title", "genre", "class"


def read_texts(
    world: RatingsFile, rated: Ids, rated_column: str, notes: list[str]
) -> pa.Array | None:
    """Null for an item that the file doesn't have, and None if the study names no file."""
    try:
        return None if world.items is None else _read(world, rated, rated_column, notes)
    except UserError as error:
        keys = ("items",) if error.keys == ("path",) else error.keys
        raise UserError(str(error).replace("'sheet:", "'item_sheet:"), *keys) from None


def _read(world: RatingsFile, rated: Ids, rated_column: str, notes: list[str]) -> pa.Array:
    assert world.items
    usual = [*filter(None, [rated_column]), *USUAL_NAMES["item"], "id"]
    keys = usual if world.item_key is None else [world.item_key]
    wanted = [*keys, *(world.text or [*USUAL_NAMES["text"], *_RECBOLE_TEXTS])]
    # With positions alone, a header does no harm: it is one more item that no one rated.
    header = any(isinstance(each, str) for each in wanted)
    file = TableFile(
        path=world.items, header=header, encoding=world.encoding, sheet=world.item_sheet
    )
    known = [each for each in wanted if isinstance(each, str)]
    sheet = read_sheet(file, known or usual, wanted)

    if (key := find_column(sheet, world.item_key, usual, "item_key")) is None:
        raise lacking(sheet, "the item", "item_key")
    recbole = [c for c in sheet.named(_RECBOLE_TEXTS) if sheet.names[c].endswith(":token_seq")]
    columns = [sheet.find(name, "text") for name in world.text]
    if not (columns := columns or sheet.named(USUAL_NAMES["text"]) + recbole):
        raise lacking(sheet, "the text", "text")

    ids = read_ids(sheet, key, world.case_sensitive, world.rounded_ids)
    cells = (as_text(sheet.cells[column]).cast(pa.large_string()) for column in columns)
    texts = pc.binary_join_element_wise(*cells, pa.scalar(" ", pa.large_string())).to_pandas()
    texts = texts.str.replace("\n", " ")
    repeats = pd.Index(ids.codes).duplicated()
    matched = texts.set_axis(ids.keys[ids.codes])[~repeats].reindex(rated.keys)
    if matched.isna().all():
        raise UserError(
            f"{sheet.file} matches no item of {world.path.name}: its column {sheet.written(key)} "
            f"starts with {sheet.cell(key)!r}, and the ratings with "
            f"{rated.names[rated.codes[0]]!r}. Are they of one data set? If so, name the columns "
            "that join them with 'item:' and 'item_key:'.",
            "path",
        )
    notes += [
        str(sheet),
        f"  item from {sheet.name(key)}, text from {', '.join(map(sheet.name, columns))}",
        f"  rows dropped: {len(ids.keys) - matched.count():,} of items that no one rated, and "
        f"{repeats.sum():,} that repeat an item",
    ]
    return pa.array(matched, pa.large_string())
