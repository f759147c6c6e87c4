"""A sheet of an Excel workbook."""

import zipfile
from collections.abc import Collection
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook

from seedsweep.interface import UserError, listing, unknown
from seedsweep_workloads.readers.formats.layout import find_table, is_header
from seedsweep_workloads.readers.opening import MAX_WHOLE_BYTES, Source
from seedsweep_workloads.readers.options import TableFile
from seedsweep_workloads.readers.sheet import Contents, column_of, spelt


def read_workbook(source: Source, file: TableFile, known: Collection[str]) -> Contents:
    data = source.whole()
    unpacked = sum(each.file_size for each in zipfile.ZipFile(data).infolist())
    source.require_within(unpacked, MAX_WHOLE_BYTES, "bytes unpacked")
    data.seek(0)
    sheets: dict[str, list[tuple[int, list[Any]]]] = {}
    try:
        book = CalamineWorkbook.from_filelike(data)
        if file.sheet and file.sheet not in book.sheet_names:
            raise UserError(unknown("sheet", file.sheet, book.sheet_names), "sheet")
        for name in [file.sheet] if file.sheet else book.sheet_names:
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = enumerate(sheet.to_python(), 1 + (sheet.start or (0, 0))[0])
            sheets[name] = [(number, row) for number, row in rows if _is_filled(row)]
    except CalamineError as error:
        raise OSError(error) from None
    tops = {
        name: [(n, [*map(spelt, row)]) for n, row in rows[:200]] for name, rows in sheets.items()
    }
    fitting = [name for name, top in tops.items() if any(is_header(row, known) for _, row in top)]
    name, *others = fitting or [name for name in sheets if sheets[name]] or sheets
    if others:
        problem = f"{source.name} has the sheets {listing([name, *others])}."
        raise UserError(f"{problem} Name one with 'sheet:'.", "path")
    start, contents = find_table(source.name, tops[name], file.header, known, "row")
    body = sheets[name][start + (file.header is not False) :]
    columns = map(column_of, zip(*(row for _, row in body), strict=True))
    part = dict(enumerate(columns)), (number for number, _ in body)
    notes = [f"sheet {name!r}", *contents.notes]
    return contents._replace(parts=iter([part]), notes=notes, rows=len(body))


def _is_filled(row: list[Any]) -> bool:
    return row.count("") < len(row) and any(str(cell).strip() for cell in row)
