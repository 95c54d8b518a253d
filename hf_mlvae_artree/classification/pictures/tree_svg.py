"""An explanation as SVG that fits a phone: the shaded text, and below it the tree over the words that matter."""

from collections.abc import Iterator
from html import escape

from rich.cells import cell_len, chop_cells, set_cell_size

from ...text.display import AGAINST, FOR, tint
from .folded_tree import TreeLine
from .tree_view import NO_FACTOR, TreeView, signed

# In pixels. The font is monospaced, so that a word's width is known without measuring it.
_WIDTH, _MARGIN, _LETTER, _ROW, _INDENT, _FACTOR = 360, 10, 7.83, 21, 16, 44
_COLUMNS = int((_WIDTH - 2 * _MARGIN) / _LETTER)
_DEEPEST = 170  # where the deepest word starts
_FONT = "ui-monospace, Menlo, 'DejaVu Sans Mono', monospace"
_MOST_WORDS, _WHOLE = 7, 6


def tree_svg(view: TreeView, with_text: bool = True) -> str:
    """A page draws the text itself, where it can use the whole width, and takes only the tree from here."""
    rows: list[str] = []
    for each in view.each_label() if with_text else [view]:
        rows += [""] * bool(rows) + ([*_heading(each), *_shaded_text(each), "", *_totals(each)] if with_text else [])
        rows += _tree(each, tree_lines(each))
        if each.has_shares and not each.is_empty:
            rows += [_text(_MARGIN, "base", "#777") + _caption(signed(each.base), "#777")] * (not each.is_long)
            rows += [_text(_MARGIN, NO_FACTOR, "#777", ' font-size="12"')] * (not each.tree_words)
    height = _ROW * len(rows) + 2 * _MARGIN
    body = "".join(f'<g transform="translate(0 {_MARGIN + _ROW * at})">{row}</g>' for at, row in enumerate(rows))
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{height}" viewBox="0 0 {_WIDTH} {height}" '
        f'font-family="{_FONT}" font-size="13" role="img"><title>{escape(view.title)}</title>'
        f'<rect width="100%" height="100%" fill="white"/>{body}</svg>'
    )


def tree_lines(view: TreeView) -> list[TreeLine]:
    """The lines of the tree that `tree_svg` draws."""
    return view.lines(_MOST_WORDS, _WHOLE)


def _heading(view: TreeView) -> Iterator[str]:
    yield from (_text(_MARGIN, part, more=' font-weight="bold"') for part in chop_cells(view.title, _COLUMNS))
    if view.is_empty:
        return
    if not view.has_shares:
        yield _text(_MARGIN, "Darker words rank higher.", "#777")
        return
    plus, minus = (_cut(f"{sign} {side}", _COLUMNS) for sign, side in zip("+−", view.sides, strict=True))
    if cell_len(plus + minus) + 2 <= _COLUMNS:
        yield _text(_MARGIN, plus, FOR) + _text(_MARGIN + _LETTER * (cell_len(plus) + 2), minus, AGAINST)
    else:
        yield from (_text(_MARGIN, plus, FOR), _text(_MARGIN, minus, AGAINST))


def _shaded_text(view: TreeView) -> list[str]:
    rows: list[str] = []
    for field in view.fields:
        if field.name:
            name = _text(_MARGIN, _cut(field.name, _COLUMNS - 8), "#777")
            rows.append(name + _caption(signed(field.weight), "#777") * view.has_shares)
        rows, column = [*rows, ""], 0
        for gap, word, shade in view.preview(field):
            column = _COLUMNS if "\n" in gap else column + bool(gap)
            for part in chop_cells(word, _COLUMNS - 1):
                if column + cell_len(part) > _COLUMNS - bool(gap):  # which leaves room for a comma
                    rows, column = [*rows, ""], 0
                rows[-1] += _chip(_MARGIN + _LETTER * column, part, shade)
                column += cell_len(part)
    return rows


def _totals(view: TreeView) -> list[str]:
    totals = view.totals(_MOST_WORDS) + [("base", view.base)] * view.is_long if view.has_shares else []
    rows = [
        _text(_MARGIN, _cut(words, _COLUMNS - 8)) + _caption(signed(weight), FOR if weight > 0 else AGAINST)
        for words, weight in totals
    ]
    return rows + [""] * bool(rows and view.tree_words)


def _tree(view: TreeView, lines: list[TreeLine]) -> list[str]:
    """Each word stands to the right of its parent, by more if a factor is written on its branch."""
    lefts = [0.0] * len(lines)
    for index, line in sorted(enumerate(lines), key=lambda item: item[1].depth):
        if line.parent is not None and line.parent >= 0:
            lefts[index] = lefts[line.parent] + _INDENT + _FACTOR * (line.factor != 1)
    squeeze = min(_DEEPEST / max([*lefts, 1]), 1)
    lefts = [_MARGIN + left * squeeze for left in lefts]
    rows = []
    for index, line in enumerate(lines):
        caption, words = _cut(view.caption(line), 18), view.spelled(line.words)
        # A folded run stands clear of the branches that pass it.
        left = lefts[index] if line.parent is not None else _MARGIN + max(_passing(lines, lefts, index), default=0)
        words = _cut(words, int((_WIDTH - _MARGIN - left) / _LETTER) - cell_len(caption) - 1)
        if line.parent is None:
            rows.append(_text(left, words, "#888", ' font-style="italic"') + _caption(caption, "#888"))
            continue
        shade = view.shades[line.words.start]
        colour = "#555" if abs(shade) <= 0.1 or not view.has_shares else FOR if shade > 0 else AGAINST
        row = _chip(left, words, shade, ' font-weight="bold"' * (line.parent < 0)) + _caption(caption, colour)
        rows.append(row + (_branch(line, index, left, lefts[line.parent]) if line.parent >= 0 else ""))
    return rows


def _passing(lines: list[TreeLine], lefts: list[float], index: int) -> Iterator[float]:
    for other, line in enumerate(lines):
        if line.parent is not None and line.parent >= 0 and (other < index) != (line.parent < index):
            yield lefts[line.parent] + 2


def _branch(line: TreeLine, index: int, left: float, parent_left: float) -> str:
    assert line.parent is not None
    end = _ROW / 2 + (line.parent - index) * _ROW + (9 if line.parent < index else -9)
    path = f'<path d="M{left - 3:.0f} {_ROW / 2}H{parent_left + 4:.0f}V{end}" fill="none" stroke="#999"/>'
    if line.factor == 1:
        return path
    style = ' font-size="11" text-anchor="end" stroke="white" stroke-width="5" paint-order="stroke" font-weight="bold"'
    return path + _text(left - 9, f"×{line.factor:.2f}".replace("-", "−"), "#111", style)


def _chip(left: float, word: str, shade: float, more: str = "") -> str:
    width = _LETTER * cell_len(word)
    box = f'<rect x="{left - 1:.1f}" y="1" width="{width + 2:.1f}" height="{_ROW - 2}" rx="3" fill="{tint(shade)}"/>'
    return box * (abs(shade) > 0.02) + _text(left, word, more=more)


def _caption(text: str, colour: str) -> str:
    return _text(_WIDTH - _MARGIN, text, colour, ' text-anchor="end"')


def _text(left: float, text: str, colour: str = "#111", more: str = "") -> str:
    return f'<text x="{left:.1f}" y="15" fill="{colour}"{more}>{escape(text)}</text>' if text else ""


def _cut(text: str, columns: int) -> str:
    return text if cell_len(text) <= columns else set_cell_size(text, max(columns - 1, 1)) + "…"
