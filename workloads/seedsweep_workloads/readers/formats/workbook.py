"""A sheet of an Excel workbook."""

import zipfile
from collections.abc import Collection
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from seedsweep.interface import UserError, listing, unknown
from seedsweep_workloads.readers.cells import column_of, value_as_text
from seedsweep_workloads.readers.formats.contents import Contents, RowBatch
from seedsweep_workloads.readers.formats.layout import Row, find_table, is_header
from seedsweep_workloads.readers.opening import MAX_WHOLE_BYTES, OpenFile
from seedsweep_workloads.readers.options import TableFile

_SAMPLE_ROWS = 200

_Sheet = list[tuple[int, list[Any]]]  # the rows that aren't blank, each with its number


def read_workbook(file: OpenFile, options: TableFile, known_names: Collection[str]) -> Contents:
    """Reads the sheet that the study names, or else the only one that could be the table."""
    sheets = _read_sheets(file, options)
    name, *others = _likely_sheets(sheets, known_names)
    if others:
        problem = f"{file.name} has the sheets {listing([name, *others])}."
        raise UserError(f"{problem} Name one with '{options.sheet_key}:'.", "path")
    start, contents = find_table(file.name, _top(sheets[name]), options.header, known_names, "row")
    if options.header is not False:
        start += 1
    body = sheets[name][start:]
    columns = map(column_of, zip(*(cells for _, cells in body), strict=True))
    batch = RowBatch(dict(enumerate(columns)), (number for number, _ in body))
    notes = [f"sheet {name!r}", *contents.notes]
    return contents._replace(batches=iter([batch]), notes=notes, rows=len(body))


def _read_sheets(file: OpenFile, options: TableFile) -> dict[str, _Sheet]:
    """Returns the sheet that the study names, or else all of them."""
    data = file.seekable()
    unpacked = sum(member.file_size for member in zipfile.ZipFile(data).infolist())
    file.require_within(unpacked, MAX_WHOLE_BYTES, "bytes unpacked")
    data.seek(0)
    sheets = {}
    try:
        book = CalamineWorkbook.from_filelike(data)
        if options.sheet and options.sheet not in book.sheet_names:
            raise UserError(unknown("sheet", options.sheet, book.sheet_names), options.sheet_key)
        for name in [options.sheet] if options.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            blank_rows_above, _ = sheet.start or (0, 0)
            rows = enumerate(sheet.to_python(), 1 + blank_rows_above)
            sheets[name] = [(number, cells) for number, cells in rows if _is_filled(cells)]
    except CalamineError as error:
        raise OSError(error) from None
    return sheets


def _likely_sheets(sheets: dict[str, _Sheet], known_names: Collection[str]) -> list[str]:
    """Returns the sheets with a known name in a header, or else those that aren't empty."""
    with_header = [
        name
        for name, sheet in sheets.items()
        if any(is_header(fields, known_names) for _, fields in _top(sheet))
    ]
    return with_header or [name for name, sheet in sheets.items() if sheet] or list(sheets)


def _top(sheet: _Sheet) -> list[Row]:
    return [(number, list(map(value_as_text, cells))) for number, cells in sheet[:_SAMPLE_ROWS]]


def _is_filled(cells: list[Any]) -> bool:
    return cells.count("") < len(cells) and any(str(cell).strip() for cell in cells)
