"""CSV files that a spreadsheet opens correctly, and in which users' text stays text."""

import csv
import io
from collections.abc import Iterable, Sequence
from itertools import chain


def csv_bytes(header: Sequence[str], rows: Iterable[Sequence[object]]) -> bytes:
    """A CSV file in UTF-8. The game's page writes the same bytes, in record.js.

    Text that a spreadsheet would run as a formula gets a leading apostrophe. Excel needs a byte
    order mark to read accents, but other readers are better off without, so plain ASCII gets none.
    """
    writer = csv.writer(buffer := io.StringIO(), lineterminator="\n")
    for row in chain([header], rows):
        writer.writerow([f"'{cell}" if _is_formula(cell) else cell for cell in row])
    text = buffer.getvalue()
    return text.encode("ascii" if text.isascii() else "utf-8-sig")


def _is_formula(cell: object) -> bool:
    return isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
