"""The frame of every HTML page: one file that needs no other."""

from html import escape

from .display import printable

_STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 1rem auto; padding: 0 .75rem; max-width: 70rem; color: #222;
  background: white; overflow-wrap: anywhere }
h1 { font-size: 1.5rem }
"""


def page(title: str, body: str, style: str = "") -> str:
    """`title` is text, `body` is HTML and `style` is CSS."""
    return (
        '<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{as_html(title)}</title>\n<style>{_STYLE}{style}</style>\n<h1>{as_html(title)}</h1>\n{body}\n</html>\n"
    )


def as_html(text: str) -> str:
    """A user's text, safe to put between tags or in a quoted attribute."""
    return escape(printable(text))
