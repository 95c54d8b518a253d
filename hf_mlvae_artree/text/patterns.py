"""The regular expressions that --ignore allows: those that always match some text, and cannot backtrack for long.

They run in the tokenizer's own engine, Oniguruma, which gives up with a panic after ten million steps at one place.
"""

import re
from collections.abc import Iterator
from functools import cache
from itertools import chain, product
from typing import NamedTuple

from tokenizers import Regex, normalizers

_LONGEST_REPEAT = 100_000  # characters that + or * matches before the pattern's end: Oniguruma's largest count
# Steps are estimated with + and * as this many characters, and so are at most a hundred times too few.
_MANY = 1000
_MOST_STEPS = 50 * _MANY
_MOST_BRANCHES = 1000  # once all groups are multiplied out

_TOKEN = re.compile(
    r"""
    (?P<anchor> [$^] | \\[bBAzZ] )
    | (?P<open> \( (?: \?: | (?![?*]) ) )
    | (?P<bar> \| )
    | (?P<atom> \) | \[ (?: \\. | [^\[\]\\] )+ \] | \\[pP]\{\w+\} | \\u[0-9a-fA-F]{4} | \\[dDwWsSnrt] | \\[\W_]
                | [^\\\[(){?*+] )
      (?P<repeat> [?*+]\?? | \{\d+\} | \{\d+,\d*\}\?? )?
    """,
    re.VERBOSE | re.DOTALL,
)
_TOO_SLOW = (
    "could take very long on some texts. Follow each repeat by something that it cannot match, as in [^@]+@, "
    "or give it a small count, as in {1,20}"
)


class _Item(NamedTuple):
    """One character of a set, from `least` to `most` times. An anchor has no `atom`."""

    atom: str = ""
    least: int = 0
    most: int | None = 0  # None for + and *


_Branch = tuple[_Item, ...]  # one way through a pattern's groups


def safe_pattern(pattern: str) -> str:
    """The pattern as it is to be run. If it is refused, the `ValueError` completes a sentence that begins with it."""
    tokens = list(_tokens(pattern))
    try:
        Regex(pattern)
    except Exception as error:
        raise ValueError(f"is not a regular expression: {error}") from None
    branches = _branches(iter(tokens))
    if not all(any(item.least for item in branch) for branch in branches):
        raise ValueError("matches where there is no text: write + for *, or the like")
    if sum(map(_steps, branches)) > _MOST_STEPS:
        raise ValueError(_TOO_SLOW)
    return f"(?i:{'|'.join(map(_rewritten, _alternatives(tokens)))})"


def _tokens(pattern: str) -> Iterator[re.Match[str]]:
    place = 0
    while place < len(pattern):
        token = _TOKEN.match(pattern, place)
        if token is None:
            raise ValueError(
                f"is not a regular expression of the kind that is allowed, from {pattern[place:]} on. Use characters, "
                "classes, ^, $, \\b, groups, | and repeats, but no back-references, lookarounds or flags"
            )
        yield token
        place = token.end()


def _counts(token: re.Match[str]) -> tuple[int, int | None]:
    """The least and the most times that a token's atom is repeated."""
    repeat = token["repeat"] or "{1}"
    if repeat[0] != "{":
        return {"?": (0, 1), "*": (0, None), "+": (1, None)}[repeat[0]]
    counts = repeat.strip("{}?").split(",")
    return int(counts[0]), int(counts[-1]) if counts[-1] else None


def _alternatives(tokens: list[re.Match[str]]) -> list[list[re.Match[str]]]:
    """Split a pattern at the bars that stand outside all groups."""
    alternatives: list[list[re.Match[str]]] = [[]]
    depth = 0
    for token in tokens:
        if token["open"]:
            depth += 1
        elif token["atom"] == ")":
            depth -= 1
        if token["bar"] and not depth:
            alternatives.append([])
        else:
            alternatives[-1].append(token)
    return alternatives


def _rewritten(tokens: list[re.Match[str]]) -> str:
    """An alternative with a bound on each repeat before its end, which is tried only once for a run that begins it."""
    bounded = "".join(map(_bounded, tokens[:-1])) + tokens[-1][0]
    first, *others = (branch[0] for branch in _branches(iter(tokens)))
    if first.most is None and all(other == first for other in others):
        # What fails at the start of a run fails all along it. Trying each place would take quadratic time.
        return rf"(?:\G|(?<!{first.atom})){bounded}"
    return bounded


def _bounded(token: re.Match[str]) -> str:
    least, most = _counts(token)
    if most is not None:
        return token[0]
    lazy = "?" if token["repeat"].endswith("?") else ""
    return f"{token['atom']}{{{least},{_LONGEST_REPEAT}}}{lazy}"


def _branches(tokens: Iterator[re.Match[str]]) -> list[_Branch]:
    """Multiply out the alternatives of a pattern, or of a group up to its closing bracket."""
    finished: list[_Branch] = []
    current: list[_Branch] = [()]
    for token in tokens:
        if token["bar"]:
            finished, current = finished + current, [()]
        elif token["open"]:
            current = _joined(current, _branches(tokens))
        elif token["atom"] == ")":
            return _repeated(finished + current, *_counts(token))
        elif token["anchor"]:
            current = _joined(current, [(_Item(),)])
        else:
            current = _joined(current, [(_Item(token["atom"], *_counts(token)),)])
    return finished + current


def _repeated(group: list[_Branch], least: int, most: int | None) -> list[_Branch]:
    if most is None:
        raise ValueError("repeats a group without end, which could take very long. Repeat a class, as in [\\w ]+")
    if not least <= most <= _MANY:
        raise ValueError(_TOO_SLOW)
    found: list[_Branch] = []
    repeated: list[_Branch] = [()]
    for count in range(most):
        if count >= least:
            found += repeated
        repeated = _joined(repeated, group)
    return found + repeated


def _joined(starts: list[_Branch], ends: list[_Branch]) -> list[_Branch]:
    if len(starts) * len(ends) > _MOST_BRANCHES:
        raise ValueError("has too many alternatives: split it into several entries")
    return [start + end for start, end in product(starts, ends)]


def _steps(branch: _Branch) -> int:
    """How many lengths of its repeats the engine may try at one place of a text, before it finds that none fits."""
    steps = 0
    for place in reversed(range(len(branch))):
        item, rest = branch[place], branch[place + 1 :]
        if item.most == item.least or not rest:  # at the end, the first length that is tried fits
            continue
        lengths = _MANY if item.most is None else abs(item.most - item.least) + 1
        if _is_ambiguous(item, rest):
            steps = lengths * (steps + 1)
        else:
            steps += lengths
    return steps


def _is_ambiguous(item: _Item, rest: _Branch) -> bool:
    """Return True if what follows a repeat could begin with a character that the repeat matches too."""
    for following in rest:
        if following.atom and _overlap(item.atom, following.atom):
            return True
        if following.least:
            break
    return False


@cache
def _overlap(first: str, second: str) -> bool:
    """Whether some character belongs to both sets."""
    characters = _all_characters()
    return normalizers.Replace(Regex(f"(?i:(?={first}){second})"), "").normalize_str(characters) != characters


@cache
def _all_characters() -> str:
    """Those of Unicode's first two planes, which hold all scripts in common use, and emoji."""
    return "".join(map(chr, chain(range(0xD800), range(0xE000, 0x20000))))
