"""The parts that a report is made of, whatever format it is written in.

Text may hold the marks of `wording.strong`.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

from matplotlib.figure import Figure

from dsprt_experiments.figures.saving import saved
from dsprt_experiments.output.tables import TextTable


@dataclass(frozen=True)
class Heading:
    text: str
    level: Literal[2, 3] = 2


@dataclass(frozen=True)
class Paragraph:
    text: str
    kind: Literal["plain", "answer", "note"] = "plain"


@dataclass(frozen=True)
class Notice:
    """What a reader must not miss. Every format shows it."""

    text: str
    items: Sequence[str] = ()


@dataclass(frozen=True)
class Facts:
    """Terms, each with what it stands for."""

    entries: Sequence[tuple[str, str]]


@dataclass(frozen=True)
class Code:
    text: str


@dataclass(frozen=True)
class Picture:
    """A figure. `name` is the stem of its files.

    Where there may be hundreds, `drawing` is a function, so that they are not all in memory.
    """

    name: str
    title: str
    caption: str
    drawing: Figure | Callable[[], Figure]

    @property
    def figure(self) -> Figure:
        return self.drawing if isinstance(self.drawing, Figure) else self.drawing()

    @property
    def pdf(self) -> bytes:
        return self._files[0]

    @property
    def svg(self) -> bytes:
        return self._files[1]

    @cached_property
    def _files(self) -> tuple[bytes, bytes]:
        figure = self.figure
        return saved(figure, "pdf"), saved(figure, "svg")


@dataclass(frozen=True)
class Gallery:
    pictures: Sequence[Picture]


@dataclass(frozen=True)
class SeedCard:
    """One run. The paths are SVG, in the frame that its `SeedCards` describes."""

    title: str
    text: str
    region: str = ""
    mistakes: Sequence[str] = ()  # one path for each kind
    picture: Picture | None = None  # the same, for a paper


@dataclass(frozen=True)
class SeedFrame:
    """What the drawings of one agent's seeds on one task share."""

    optimum: str  # the outline of the optimal waiting region, as an SVG path
    ticks: Sequence[tuple[float, int]]  # each one's place, and its time


@dataclass(frozen=True)
class SeedCards:
    colour: str
    frame: SeedFrame | None
    cards: Sequence[SeedCard]


@dataclass(frozen=True)
class Folded:
    """A part that opens on a click, and is open in print."""

    title: str
    remark: str
    parts: Sequence["Part"]
    colour: str | None = None
    is_open: bool = False


Part: TypeAlias = (
    Heading | Paragraph | Notice | Facts | Code | TextTable | Gallery | SeedCards | Folded
)


@dataclass(frozen=True)
class Document:
    title: str
    subtitle: str
    parts: Sequence[Part]

    @property
    def tables(self) -> list[TextTable]:
        return [part for part in unfolded(self.parts) if isinstance(part, TextTable)]

    @property
    def pictures(self) -> list[Picture]:
        found: list[Picture] = []
        for part in unfolded(self.parts):
            if isinstance(part, Gallery):
                found += part.pictures
            elif isinstance(part, SeedCards):
                found += [card.picture for card in part.cards if card.picture]
        return found


def unfolded(parts: Iterable[Part]) -> Iterator[Part]:
    """Every part, and after a folded one those in it."""
    for part in parts:
        yield part
        if isinstance(part, Folded):
            yield from unfolded(part.parts)
