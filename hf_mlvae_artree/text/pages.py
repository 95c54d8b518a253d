"""Fill the templates of the HTML pages and SVG pictures. Whatever a template is given stays text."""

from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from .display import AGAINST, FOR, direction, printable_lines, tint

_PACKAGE = Path(__file__).parents[1]


def _safe_to_draw(value: Any) -> Any:
    """`Markup` is what a macro returns, whose parts have passed through here already."""
    return printable_lines(value) if isinstance(value, str) and not isinstance(value, Markup) else value


_templates = Environment(
    loader=FileSystemLoader(_PACKAGE),
    autoescape=True,
    finalize=_safe_to_draw,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals |= {"FOR": FOR, "AGAINST": AGAINST}
_templates.filters |= {"tint": tint, "direction": direction, "percent": "{:.1%}".format, "grouped": "{:,}".format}


def render(template: str, **values: Any) -> str:
    """Fill the template that has this path within the package."""
    return _templates.get_template(template).render(values).lstrip()
