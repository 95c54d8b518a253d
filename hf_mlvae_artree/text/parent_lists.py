"""Walk a tree that is given as each word's parent, with -1 at a root."""

import numpy as np


def top_down(parents: list[int]) -> list[int]:
    """The words with each parent before its children, without recursion."""
    children: dict[int, list[int]] = {}
    for word, parent in enumerate(parents):
        children.setdefault(parent, []).append(word)
    order = children.get(-1, [])
    for word in order:
        order.extend(children.get(word, ()))
    return order


def depths(parents: list[int]) -> list[int]:
    """Each word's distance from its root."""
    found = [0] * len(parents)
    for word in top_down(parents):
        found[word] = 0 if parents[word] < 0 else found[parents[word]] + 1
    return found


def spans(parents: list[int]) -> list[range]:
    """The words of each word's subtree."""
    found = [range(word, word + 1) for word in range(len(parents))]
    for word in reversed(top_down(parents)):
        parent = parents[word]
        if parent >= 0:
            own, above = found[word], found[parent]
            found[parent] = range(min(own.start, above.start), max(own.stop, above.stop))
    return found


def ranked_words(parents: list[int], importance: list[float], shares: np.ndarray | None = None) -> list[int]:
    """The words by their `shares` of one label, or without those by depth and then by importance."""
    keys = [-np.array(importance), np.array(depths(parents))] if shares is None else [-shares]
    return np.lexsort(keys).tolist()
