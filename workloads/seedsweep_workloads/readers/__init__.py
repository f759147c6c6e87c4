"""Reading the data files that users bring.

`files.py` turns a file of any format into a `RawTable` of cells. `labelled.py`, `log.py` and
`ratings.py` interpret one for a world, with `numbers.py`, `categories.py`, `ids.py` and `times.py`
for its columns.
"""
