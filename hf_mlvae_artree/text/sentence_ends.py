"""Where sentences end, as a pattern for the `tokenizers` library (Oniguruma), which Python's `re` cannot read."""

_ABBREVIATIONS = r"e\.g|i\.e|et\sal|vs|cf|approx|resp|[Ff]igs?|[Ee]qs?|[Rr]efs?|Sec|Dr|Mrs?|Ms|Prof|St|Jr|U\.S|[ap]\.m"
_FULL_STOP = rf"(?<!\b(?:{_ABBREVIATIONS}))(?<!^[ \t]{{0,8}}\d{{1,2}})\."  # not the one that numbers a list's item
_OTHER_MARKS = "।॥؟۔։።፧။។"  # Devanagari, Arabic, Urdu, Armenian, Ethiopic, Burmese and Khmer
_CLOSERS = r"""["'”’»)\]]{0,3}"""
_BULLET = r"(?:(?:[-*+–—]|\d{1,2}[.)]|[a-z]\))[ \t]|[•◦▪‣●])"
_SPACES = r"[^\S\n]*+"

# It reads text whose white space is as typed. `\K` makes each match empty, after the sentence's last character.
# One mark is matched, as `[.!?]+` is quadratic on a run of dots.
SENTENCE_ENDS = "|".join(
    [
        rf"(?:[!?]|{_FULL_STOP}){_CLOSERS}\K(?=\s|\z)",
        r"(?<=\p{Ll}\p{Ll}|[.!?])[.!?]\K(?=\p{Lu}\p{Ll}|I\b|A\s)",  # the space is missing
        r"[。！？][」』”）]?+\K(?![。！？])",
        rf"[{_OTHER_MARKS}](?>{_CLOSERS})\K(?![.!?{_OTHER_MARKS}])",
        rf"\S\K(?={_SPACES}\n{_SPACES}(?:\n\s*+\S|{_BULLET}))",  # before a blank line or a list's item
    ]
)
