"""Tables for a terminal, a document or a spreadsheet. In each, a user's text stays text."""

import re
from collections.abc import Iterable, Iterator

import polars as pl
from rich import box
from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from seedsweep.presentation.blocks import Block, Note, Row, TableItem, TextTable, text_row

_LATEX_ESCAPES = {character: f"\\{character}" for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': r"\texttt{\char34}",
    "[": "{[}",  # at the start of a row, [ or * would be an argument of the line break before it
    "*": "{*}",
    "-": "-{}",  # two would join into a dash
    "±": r"$\pm$",
}


def to_csv(frame: pl.DataFrame) -> str:
    """Returns the frame as CSV.

    A label that a spreadsheet would take for a formula gets an apostrophe in front.
    """
    return frame.with_columns(pl.col(pl.String).str.replace(r"^(\s*[=+\-@])", "'$1")).write_csv()


def to_terminal(blocks: Iterable[Block]) -> Iterator[RenderableType]:
    """Yields the blocks for Rich to print, with a blank line on either side of each table."""
    previous: Block | None = None
    for block in blocks:
        if previous and (isinstance(block, TextTable) or isinstance(previous, TextTable)):
            yield Text()
        if isinstance(block, Note):
            yield Text(block.text, "bold red" if block.is_warning else "")
        else:
            yield Text.assemble((block.title, "bold"), f" ({block.subtitle})")
            yield _terminal_table(block)
        previous = block


def _terminal_table(table: TextTable) -> Table:
    drawn = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for index, heading in enumerate(table.headings):
        is_numeric = index in table.numeric
        drawn.add_column(Text(heading), justify="right" if is_numeric else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*map(_terminal_item, row))
    for row in table.references:
        drawn.add_row(*map(_terminal_item, row), style="italic")
    return drawn


def _terminal_item(item: TableItem) -> Text:
    return Text(f"* {item.text}", "bold") if item.is_best else Text(item.text)


def to_markdown(blocks: Iterable[Block]) -> str:
    """Returns the blocks as Markdown, with pipe tables."""
    paragraphs = []
    for block in blocks:
        if isinstance(block, Note):
            paragraphs.append(_markdown_text(block.text))
        else:
            paragraphs.append(_markdown_text(f"{block.title} ({block.subtitle})"))
            paragraphs.append("\n".join(_markdown_table(block)))
    return "\n\n".join(paragraphs) + "\n"


def _markdown_table(table: TextTable) -> Iterator[str]:
    columns = range(len(table.headings))
    alignments = ["--:" if index in table.numeric else "---" for index in columns]
    yield _markdown_row(text_row(table.headings))
    yield f"|{'|'.join(alignments)}|"
    for row in table.rows + table.references:
        yield _markdown_row(row)


def _markdown_row(row: Row) -> str:
    texts = []
    for item in row:
        text = _markdown_text(item.text)
        texts.append(f"**\\* {text}**" if item.is_best else text)
    return f"| {' | '.join(texts)} |"


def _markdown_text(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#@:])", r"\\\1", text)


def to_latex(blocks: Iterable[Block]) -> str:
    """Returns the blocks as LaTeX, with booktabs tables."""
    lines = [r"% Needs \usepackage{booktabs}"]
    for block in blocks:
        if isinstance(block, Note):
            lines.append(r"\par\noindent{\footnotesize " + _latex_text(block.text) + "}")
        else:
            lines += _latex_table(block)
    return "\n".join(lines) + "\n"


def _latex_table(table: TextTable) -> Iterator[str]:
    columns = range(len(table.headings))
    alignments = "".join("r" if index in table.numeric else "l" for index in columns)
    yield r"\begin{table}[htbp]\centering"
    yield r"\caption{" + _latex_text(f"{table.title} ({table.subtitle})") + "}"
    yield r"\begin{tabular}{" + alignments + "}"
    yield r"\toprule"
    yield _latex_row(text_row(table.headings), numeric=set())
    for rows in (table.rows, table.references):
        if rows:
            yield r"\midrule"
        for row in rows:
            yield _latex_row(row, table.numeric)
    yield r"\bottomrule"
    yield r"\end{tabular}"
    yield r"\end{table}"


def _latex_row(row: Row, numeric: set[int]) -> str:
    texts = []
    for index, item in enumerate(row):
        text = _latex_text(item.text)
        if index in numeric:
            text = text.replace(_LATEX_ESCAPES["-"], "$-$")  # a minus sign, not a hyphen
        if item.is_best:
            text = r"\textbf{*\," + text + "}"
        texts.append(text)
    return " & ".join(texts) + r" \\"


def _latex_text(text: str) -> str:
    return "".join(_LATEX_ESCAPES.get(character, character) for character in text)
