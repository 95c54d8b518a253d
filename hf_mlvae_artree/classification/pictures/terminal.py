"""Lay the view of an explanation out for the terminal. `Text` keeps the words from being read as markup."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from rich.text import Text

from ...text.display import AGAINST, FOR, tint
from .passages import Span
from .tree_view import TreeRow, TreeView

_MOST_WORDS = 12  # a terminal has more lines than a phone
_WHOLE_TREE = 20
_FOLDED_WIDTH = 32  # columns


def tree_text(view: TreeView) -> Text:
    """Return the title, the shaded text, the tree with one word a line, and the weightiest words."""
    views = replace(view, most_words=_MOST_WORDS, whole_tree=_WHOLE_TREE).each_label()
    return Text("\n\n").join(Text("\n").join(_lines(each)) for each in views)


def shaded(spans: Iterable[Span]) -> Text:
    """Give each span its colour."""
    return Text.assemble(*((span.text, f"black on {tint(span.shade)}" if span.shade else "") for span in spans))


def _lines(view: TreeView) -> Iterator[Text]:
    if view.title:
        yield Text("  ").join([Text(view.title, "bold"), *(shaded([span]) for span in view.key)])
    if view.remark:
        yield Text(view.remark)
    for field in view.fields:
        name = f"{field.name} {field.weight}: " if field.name else ""
        yield Text.assemble((name, "bold"), shaded(field.preview))
    totals = [(Text(total.words), total.caption, total.weight) for total in view.totals_beside_tree]
    tree = [(_tree_words(row), row.caption, row.shade if view.has_shares else 0) for row in view.tree]
    if view.tree_is_enough:
        yield from _aligned([*tree, *totals])
    else:
        yield from _aligned(totals)
        if view.tree_note:
            yield Text(view.tree_note, "dim")
        yield from _aligned(tree)


def _tree_words(row: TreeRow) -> Text:
    words = Text(row.words, "bold" if row.parent == -1 else "")
    if row.parent is None:
        words.truncate(_FOLDED_WIDTH, overflow="ellipsis")
        words = Text(f"({words.plain})", "dim")
    return Text.assemble(("".join(row.branches), "dim"), (row.factor, "italic"), words)


def _aligned(rows: list[tuple[Text, str, float]]) -> Iterator[Text]:
    """From each row's words, its caption, and the weight whose sign gives the caption's colour."""
    width = max((words.cell_len for words, _, _ in rows), default=0) + 2
    for words, caption, weight in rows:
        if caption:
            words.pad_right(width - words.cell_len)
            colour = FOR if weight > 0 else AGAINST
            words.append(caption.rjust(len("+0.00")), colour if weight else "")
        yield words
