"""The inputs that judge each subtree alone, for encoders whose nodes have seen the whole text."""

from bisect import bisect_right

from ..text.parent_lists import spans, top_down
from .word_trees import WordTree


def subtree_rows(tree: WordTree, pad_id: int, most_words: int) -> list[tuple[int, ...]]:
    """For each word, the token ids of its subtree. In a pair, the other text stands beside it.

    The subtrees of a deep tree add up to the square of its length. Past `most_words` in all, the larger ones are cut
    to their top-ranked words, except at a root.
    """
    sizes = list(map(len, spans(tree.parents)))
    roots = [word for word, parent in enumerate(tree.parents) if parent < 0]

    def cost(most: int) -> int:
        """The words in all rows, if a subtree keeps this many."""
        others = sum(min(sizes[root], most) * (len(sizes) - sizes[root]) for root in roots)
        return others + sum(min(size, most) for size in sizes)

    most = max(bisect_right(range(1, len(sizes) + 1), most_words, key=cost), 1)
    rank = {word: place for place, word in enumerate(tree.ranking())}
    order = top_down(tree.parents)
    tops = [[word] for word in range(len(sizes))]  # the top-ranked words of each subtree
    for word in reversed(order):
        parent = tree.parents[word]
        if parent >= 0:
            tops[parent] = sorted(tops[parent] + tops[word], key=rank.__getitem__)[:most]
    root_of: dict[int, int] = {}
    for word in order:
        root_of[word] = root_of.get(tree.parents[word], word)

    def kept(word: int) -> range | list[int]:
        if word in roots:
            return range(len(sizes))
        return [*tops[word], *(other for root in roots if root != root_of[word] for other in tops[root])]

    return [tuple(tree.keeping(kept(word), pad_id)) for word in range(len(sizes))]
