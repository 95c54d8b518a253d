"""Six kinds of rows that do not belong in a corpus. They were written after the checks of `score` were fixed.

No check may be tuned on them: whoever changes the checks writes new kinds.
"""

import random

_KEYBOARD = ["qwertyuiop", "asdfghjkl", "zxcvbnm"]
_MISREADINGS = {"e": "c", "l": "1", "m": "rn", "o": "0", "h": "b", "i": "l", "t": "f", "a": "o"}
_MISREAD_SHARE = 0.2  # of the letters that can be misread
_EVENTS = ["connection reset by peer", "request timed out", "worker started", "cache miss for key", "retrying upload"]
_STATEMENTS = [
    "var {0} = document.getElementById('{1}');",
    "if ({0} != null) {{ return {1}; }}",
    "for {0} in {1}: print({0})",
    "SELECT {0} FROM {1} WHERE id > 0;",
    "def {0}(self, {1}): pass",
]
_REPLY_PARTS = [
    ["Thank you for your message.", "Thanks for getting in touch.", "Hello,", "This is an automatic reply."],
    ["I am out of the office until {day}.", "I am on leave and will be back on {day}.", "Our team is away till {day}."],
    [
        "For urgent matters please contact {name}.",
        "{name} can help you in the meantime.",
        "I will answer on my return.",
    ],
]
_DAYS = ["Monday", "Tuesday", "Friday", "next week", "March 3", "the end of the month"]
_NAMES = ["the front desk", "reception", "the duty manager", "our support line"]


def bad_rows(texts: list[str], count: int) -> dict[str, list[str]]:
    """`count` rows of each kind. Some kinds are made of the words of `texts`."""
    chance = random.Random(0)
    words = [word.lower() for text in texts for word in text.split() if word.isalpha() and len(word) > 4]

    def log_lines() -> str:
        return " ".join(
            f"{chance.randrange(24):02}:{chance.randrange(60):02} {chance.choice(['INFO', 'WARN', 'ERROR'])} "
            f"{chance.choice(words)}: {chance.choice(_EVENTS)}"
            for _ in range(chance.randint(2, 5))
        )

    def source_code() -> str:
        return " ".join(statement.format(*chance.sample(words, 2)) for statement in chance.sample(_STATEMENTS, 3))

    def scanning_errors() -> str:
        letters = chance.choice(texts)
        return "".join(_MISREADINGS.get(old, old) if chance.random() < _MISREAD_SHARE else old for old in letters)

    def automatic_reply() -> str:
        reply = " ".join(chance.choice(part) for part in _REPLY_PARTS)
        return reply.format(day=chance.choice(_DAYS), name=chance.choice(_NAMES))

    def keyword_list() -> str:
        return chance.choice([" ", ", "]).join(chance.sample(words, chance.randint(12, 30)))

    def mashed_keys() -> str:
        rows = chance.choices(_KEYBOARD, k=chance.randint(6, 20))
        return " ".join("".join(chance.choices(row, k=chance.randint(3, 9))) for row in rows)

    makers = {
        "Logs": log_lines,
        "Code": source_code,
        "Bad scans": scanning_errors,
        "Automatic replies": automatic_reply,
        "Keywords": keyword_list,
        "Mashed keys": mashed_keys,
    }
    return {kind: [make() for _ in range(count)] for kind, make in makers.items()}
