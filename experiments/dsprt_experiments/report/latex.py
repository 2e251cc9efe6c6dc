"""LaTeX that pdflatex compiles with booktabs and graphicx alone, and that fits a plain article."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from pylatexenc.latexencode import unicode_to_latex

from dsprt_experiments.output.tables import Cell, TextTable

# Sizes at \footnotesize in the article class. Widths are counted in characters.
_PAGE_WIDTH, _PAGE_LINES, _POINTS_A_CHARACTER = 84, 44, 4.0
_WIDEST_NAME, _WIDEST_NUMBER, _NARROW_NUMBER = 26, 20, 10

# What pylatexenc writes for anything else needs more packages or other fonts.
_SETTABLE = re.compile(r"(?![«»ÐÞðþĄąĐđĘęĮįŉŊŋŲųΐ])[ -žΑ-ΡΣ-ώ⁰⁴-⁹₀-₉–—‘’“”…←→−∞≈≠≤≥]")
# In the default font encoding these would come out as other signs, or be read as an argument.
_PLAIN = {"|": r"\textbar{}", "[": "{[}", "*": "{*}"}
_SUPERSCRIPTS = "⁰¹²³⁴⁵⁶⁷⁸⁹"


class _Lines(NamedTuple):
    """Some LaTeX, and the number of lines that it takes on the page."""

    source: list[str]
    height: int


def latex_text(text: str, long_word: int = 20) -> str:
    """`text` as text, in which a word of `long_word` characters or more can break anywhere.

    A character that pdflatex cannot set is spelled as its code point.
    """
    pieces = rf"(?s)[{_SUPERSCRIPTS}]+|\S{{{long_word},}}|."
    return "".join(map(_piece, re.findall(pieces, unicodedata.normalize("NFC", text))))


def latex_table(table: TextTable) -> str:
    """One float, or several if the table is too tall. A wide one is set in stacked parts."""
    widths = _column_widths(table, _WIDEST_NUMBER)
    if sum(widths) > _PAGE_WIDTH:  # ranges may then take two lines
        widths = _column_widths(table, _NARROW_NUMBER)
    names, numbers = widths[: table.labels], widths[table.labels :]
    room = _PAGE_WIDTH - sum(names)
    most = len(numbers) if sum(numbers) <= room else max(room // max(numbers), 1)
    tabulars: list[_Lines] = []
    done = 0
    for part in table.split(most):
        count = len(part.header) - table.labels
        tabulars += _tabulars(part, names + numbers[done : done + count])
        done += count
    floats = []
    for index, body in enumerate(_packed(tabulars)):
        caption = f"{table.title}, continued." if index else f"{table.title}. {table.caption}"
        floats += [
            r"\begin{table}[!htbp]\sloppy",
            rf"\caption{{{latex_text(caption.strip())}}}",
            r"\centering\footnotesize\setlength{\tabcolsep}{4pt}",
            *body.source,
            r"\end{table}",
        ]
    return "\n".join([*floats, ""])


def latex_facts(title: str, entries: Sequence[tuple[str, str]]) -> str:
    """A title over a list of terms and their texts, in small type."""
    lines = [
        rf"\hangindent=1em\emph{{{latex_text(term)}}}: {latex_text(text)}\par"
        for term, text in entries
    ]
    heading = rf"\textbf{{{latex_text(title)}}}\par\nopagebreak"
    return "\n".join([r"{\par\medskip\footnotesize\raggedright", heading, *lines, "}", ""])


@lru_cache(maxsize=4096)
def _piece(piece: str) -> str:
    if piece[0] in _SUPERSCRIPTS:
        return rf"$^{{{unicodedata.normalize('NFKC', piece)}}}$"
    if len(piece) > 1:
        return r"\allowbreak{}".join(map(_piece, piece))
    if not _SETTABLE.match(piece):
        return rf"{{\scriptsize U+{ord(piece):04X}}}\allowbreak{{}}"
    return _PLAIN.get(piece) or str(
        unicode_to_latex(piece, unknown_char_policy="replace", unknown_char_warning=False)
    )


def _length(text: str) -> int:
    return sum(1 if _SETTABLE.match(character) else 7 for character in text)


def _column_widths(table: TextTable, widest_number: int) -> list[int]:
    widths = []
    for index, name in enumerate(table.header):
        texts = [text for row in table.cells for text in (row[index].text, *row[index].notes)]
        longest = max(map(_length, [name, *texts]))
        widths.append(min(longest, _WIDEST_NAME if index < table.labels else widest_number) + 1)
    return widths


def _tabulars(table: TextTable, widths: Sequence[int]) -> Iterator[_Lines]:
    header = _row([Cell(name) for name in table.header], widths, table.labels)
    rows = []
    for group, cells in table.grouped():
        row = _row(cells, widths, table.labels)
        heading = [
            rf"\addlinespace\multicolumn{{{len(cells)}}}{{l}}{{\emph{{{latex_text(group)}}}}} \\"
        ]
        rows.append(_Lines(heading + row.source, row.height + 2) if group else row)
    columns = "l" * table.labels + "r" * (len(widths) - table.labels)
    for body in _packed(rows, _PAGE_LINES - header.height):
        source = [
            # The widths above are estimates: this shrinks the table if they fell short.
            r"\par\medskip\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
            *(rf"\begin{{tabular}}{{{columns}}}", r"\toprule", *header.source, r"\midrule"),
            *(*body.source, r"\bottomrule", r"\end{tabular}}"),
        ]
        yield _Lines(source, header.height + body.height + 2)


def _row(cells: Sequence[Cell], widths: Sequence[int], labels: int) -> _Lines:
    """A row, with the spreads and warnings of its cells in small type on lines of their own."""
    source, height = [], 0
    for depth in range(1 + max(len(cell.notes) for cell in cells)):
        texts = [[cell.text, *cell.notes, "", ""][depth] for cell in cells]
        entries = []
        for index, (cell, text, width) in enumerate(zip(cells, texts, widths, strict=True)):
            wraps = _length(text) > width
            entry = latex_text(text, max(width - 2, 2) if wraps else width + 1)
            if text and (depth or cell.best):
                entry = rf"{{\scriptsize {entry}}}" if depth else rf"\textbf{{{entry}}}"
            if wraps:
                side = r"\raggedright" if index < labels else r"\raggedleft"
                entry = (
                    rf"\parbox[t]{{{width * _POINTS_A_CHARACTER:.0f}pt}}{{{side} {entry}\strut}}"
                )
            entries.append(entry)
        source.append(" & ".join(entries) + r" \\")
        height += max(
            1 + (_length(t) > w) * (7 * _length(t) // (6 * w))
            for t, w in zip(texts, widths, strict=True)
        )
    return _Lines(source, height)


def _packed(pieces: Sequence[_Lines], most: int = _PAGE_LINES) -> list[_Lines]:
    """The pieces in order, joined for as long as they fit a page."""
    pages: list[_Lines] = []
    for piece in pieces:
        if pages and pages[-1].height + piece.height <= most:
            pages[-1] = _Lines(pages[-1].source + piece.source, pages[-1].height + piece.height)
        else:
            pages.append(piece)
    return pages
