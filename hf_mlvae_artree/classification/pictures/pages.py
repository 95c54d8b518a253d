"""Explanations as an SVG picture, or as one HTML page that needs no other file."""

from collections.abc import Iterable
from typing import Any

from rich.cells import cell_len, set_cell_size
from rich.console import Console

from ...text.pages import render
from .passages import Span
from .terminal import shaded
from .tree_view import TreeView

_TEMPLATES = "classification/pictures/templates"


def tree_svg(view: TreeView) -> str:
    """Return a picture that fits a phone: the shaded text, the weightiest words and the tree."""
    return draw("explanation.svg", view=view)


def explanations_page(views: Iterable[tuple[str, TreeView]]) -> str:
    """Return the page of some views, each with the place of its text, such as a file's line."""
    return draw("explanations.html", title="Explanations", views=views)


def draw(template: str, **values: Any) -> str:
    """Fill one of the pictures' templates. SVG breaks no lines, so they get the means to."""
    return render(f"{_TEMPLATES}/{template}", wrapped=_wrapped, cut=_cut, width_of=cell_len, **values)


def _wrapped(spans: Iterable[Span], columns: int) -> list[list[tuple[str, str | None]]]:
    """Break a text into lines, each a list of its parts with their backgrounds."""
    console = Console()
    lines = []
    for line in shaded(spans).wrap(console, columns, tab_size=4):
        segments = [segment for segment in line.render(console) if segment.text]
        colours = [segment.style.bgcolor if segment.style else None for segment in segments]
        lines.append(
            [(segment.text, colour and colour.name) for segment, colour in zip(segments, colours, strict=True)]
        )
    return lines


def _cut(text: str, columns: int) -> str:
    return text if cell_len(text) <= columns else set_cell_size(text, max(columns - 1, 1)) + "…"
