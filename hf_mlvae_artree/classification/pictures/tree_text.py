"""An explanation for the terminal: one word a line, in the text's order, with the root furthest left."""

from rich.cells import cell_len, set_cell_size
from rich.text import Text

from ...text.display import AGAINST, FOR, tint
from .folded_tree import TreeLine
from .tree_view import NO_FACTOR, TreeView, signed

_DEEPEST = 16  # deeper words are drawn at this depth, so that a chain still fits the screen
_MOST_WORDS, _WHOLE, _FOLDED_WIDTH = 12, 20, 32


def tree_text(view: TreeView) -> Text:
    """`Text` keeps the words from being read as markup."""
    if view.is_empty:
        return Text(view.title, "bold")
    parts = ([*_heading(each), *_totals(each), *_tree(each)] for each in view.each_label())
    return Text("\n\n").join(Text("\n").join(lines) for lines in parts)


def _tree(view: TreeView) -> list[Text]:
    lines = view.lines(_MOST_WORDS, _WHOLE if view.labels else len(view.words))  # an ml-VAE's trees are drawn whole
    if view.has_shares and not lines:
        return [Text(NO_FACTOR, "dim")]
    branches = zip(_branches(lines), lines, strict=True)
    drawn = [Text.assemble((prefix, "dim"), _words(view, line)) for prefix, line in branches]
    width = max((text.cell_len for text in drawn), default=0)
    for text, line in zip(drawn, lines, strict=True):
        if caption := view.caption(line):
            text.pad_right(width - text.cell_len + 2)
            shade = sum(view.shades[word] for word in line.words)
            text.append(*((caption.rjust(5), _colour(shade)) if view.has_shares else (caption, "")))
    is_part = view.has_shares and view.is_long
    return [*[Text("The sentence in which words scale others most:", "dim")] * is_part, *drawn]


def _heading(view: TreeView) -> list[Text]:
    if not view.has_shares:
        return [Text(view.title, "bold")] if view.title else []
    plus, minus = view.sides
    key = Text.assemble((view.title, "bold"), "   (", (f"+ {plus}", FOR), ", ", (f"- {minus}", AGAINST))
    lines = [key.append(f", base {signed(view.base)})")]
    for field in view.fields:
        lines.append(Text.assemble((f"{field.name} {signed(field.weight)}: " if field.name else "", "bold")))
        for gap, word, shade in view.preview(field):
            lines[-1].append(gap).append(word, f"black on {tint(shade)}" if abs(shade) > 0.1 else "")
    return lines


def _totals(view: TreeView) -> list[Text]:
    totals = view.totals(_MOST_WORDS)
    width = max((cell_len(words) for words, _ in totals), default=0) + 2
    return [
        Text.assemble(set_cell_size(words, width), (signed(weight).rjust(5), _colour(weight / abs(totals[0][1] or 1))))
        for words, weight in totals
    ]


def _branches(lines: list[TreeLine]) -> list[str]:
    depths = [min(line.depth, _DEEPEST) for line in lines]
    # The branch to a word's parent runs in column depth - 1.
    columns = [["   "] * depth for depth in depths]
    for index, line in enumerate(lines):
        if line.parent is not None and line.parent >= 0:
            column = depths[index] - 1
            for between in range(min(index, line.parent) + 1, max(index, line.parent)):
                if lines[between].parent is None:
                    columns[between] += ["   "] * (column + 1 - len(columns[between]))
                if column < len(columns[between]) - (lines[between].parent is not None):
                    columns[between][column] = "│  "
            columns[index][column] = "┌─ " if index < line.parent else "└─ "
    return ["".join(prefix) for prefix in columns]


def _words(view: TreeView, line: TreeLine) -> Text:
    words = view.spelled(line.words)
    if line.parent is None:
        return Text(
            f"({words if cell_len(words) <= _FOLDED_WIDTH else set_cell_size(words, _FOLDED_WIDTH) + '…'})", "dim"
        )
    factor = "" if line.factor == 1 else f"×{line.factor:.2f} "
    return Text.assemble((factor, "italic"), (words, "bold" if line.parent < 0 else ""))


def _colour(shade: float) -> str:
    return "dim" if abs(shade) <= 0.1 else FOR if shade > 0 else AGAINST
