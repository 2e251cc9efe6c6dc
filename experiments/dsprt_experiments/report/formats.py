"""A document as files: one self-contained page, Markdown, LaTeX, and each table and figure."""

import base64
import re
from collections.abc import Iterator
from pathlib import Path

from markupsafe import Markup, escape

from dsprt_env.support.progress import with_progress
from dsprt_experiments.figures.style import text_width
from dsprt_experiments.output.folder import OutputFolder
from dsprt_experiments.output.pages import page_template
from dsprt_experiments.output.tables import TextTable, markdown_text
from dsprt_experiments.report import document as parts
from dsprt_experiments.report.document import Document, Part, unfolded
from dsprt_experiments.report.latex import latex_facts, latex_table, latex_text
from dsprt_experiments.report.wording import with_bold

_PRINTED_WIDTH, _NUMBER_WIDTH, _WIDEST_WORD = 84, 9, 18  # in letters
_MOST_WAITING_FLOATS = 16  # LaTeX gives up when too many wait for a page


def file_names(stem: str = "report") -> list[str]:
    return [f"{stem}.html", f"{stem}.md", f"{stem}.tex"]


def write_document(document: Document, outputs: OutputFolder, stem: str = "report") -> list[Path]:
    """Write every file of `document`, in place of an earlier one's. Returns the three main ones."""
    figures, tables = f"{stem}/figures", f"{stem}/tables"
    files = {}
    for picture in with_progress(document.pictures, "drawing figures"):
        files[f"{figures}/{picture.name}.pdf"] = picture.pdf
        files[f"{figures}/{picture.name}.svg"] = picture.svg
    for table in with_progress(document.tables, "writing tables"):
        files[f"{tables}/{table.name}.tex"] = latex_table(table).encode()
        files[f"{tables}/{table.name}.csv"] = table.csv()
    texts = _html(document, figures), _markdown(document, figures), _latex(document)
    files |= {name: text.encode() for name, text in zip(file_names(stem), texts, strict=True)}
    return outputs.write_all(files, replacing=[f"{figures}/*", f"{tables}/*"])[-len(texts) :]


def markdown_prose(text: str) -> str:
    return with_bold(markdown_text(text), "**", "**")


def markdown_table(table: TextTable) -> str:
    """With its title and caption."""
    return (
        f"**{markdown_text(table.title)}.** {markdown_prose(table.caption)}\n\n{table.markdown()}"
    )


def _html(document: Document, figures: str) -> str:
    template = page_template(
        __package__,
        "templates",
        "page.html",
        kind=lambda part: type(part).__name__,
        prose=lambda text: Markup(with_bold(str(escape(text)), "<b>", "</b>")),
        printable=_printable_parts,
        address=_data_address,
        latex=lambda table: latex_table(table).encode(),
    )
    return template.render(document=document, figures=figures)


def _printable_parts(table: TextTable) -> list[TextTable]:
    """In parts that fit across a printed page. Headings wrap between words, or when too long."""
    words = (re.split(r"[ -]", name) for name in table.header[table.labels :])
    widths = [min(max(_NUMBER_WIDTH, *map(text_width, each)), _WIDEST_WORD) for each in words]
    fits = sum(widths) <= _PRINTED_WIDTH
    return table.split(len(widths) if fits else _PRINTED_WIDTH // max(widths))


def _data_address(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _markdown(document: Document, figures: str) -> str:
    head = [f"# {markdown_text(document.title)}", markdown_text(document.subtitle)]
    blocks = [
        block.rstrip("\n") for part in document.parts for block in _markdown_blocks(part, figures)
    ]
    return "\n\n".join([*head, *blocks]) + "\n"


def _markdown_blocks(part: Part, figures: str) -> Iterator[str]:
    match part:
        case parts.Heading(text, level):
            yield f"{'#' * level} {markdown_text(text)}"
        case parts.Paragraph(text):
            yield markdown_prose(text)
        case parts.Notice(text, items):
            lines = [markdown_prose(text), *(f"- {markdown_text(item)}" for item in items)]
            yield "\n".join(f"> {line}" for line in lines)
        case parts.Facts(entries):
            yield "\n".join(f"- **{markdown_text(t)}**: {markdown_prose(x)}" for t, x in entries)
        case parts.Code(text):
            yield re.sub(r"(?m)^", "    ", text.replace("\r", "").rstrip())
        case TextTable():
            yield markdown_table(part)
        case parts.Gallery(pictures):
            for each in pictures:
                yield f"![{markdown_text(each.title)}]({figures}/{each.name}.svg)"
                yield f"**{markdown_text(each.title)}.** {markdown_prose(each.caption)}"
        case parts.SeedCards(cards=cards):
            yield "\n".join(f"- {card.title}: {markdown_text(card.text)}" for card in cards)
        case parts.Folded(title, remark, inner):
            yield f"**{markdown_text(title)}** {markdown_text(remark)}"
            yield from (block for each in inner for block in _markdown_blocks(each, figures))


def _latex(document: Document) -> str:
    """The tables, the notices and each agent's settings, to be read with \\input."""
    blocks, floats = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}." + "\n"], 0
    for part in unfolded(document.parts):
        match part:
            case parts.Notice(text):
                blocks.append(latex_text(with_bold(text, "", "")) + "\n")
            case parts.Folded(title, remark, [parts.Facts(entries)]):
                blocks.append(latex_facts(f"{title}: {remark}", entries))
            case TextTable():
                blocks.append(latex_table(part))
                floats += blocks[-1].count(r"\begin{table}")
                if floats >= _MOST_WAITING_FLOATS:
                    blocks, floats = [*blocks, "\\clearpage\n"], 0
    return "\n".join(blocks)
