"""Six kinds of rows that do not belong in a corpus, made from its own texts where that is possible."""

import random

NOTICES = [
    "This website uses cookies to improve your experience. By continuing to browse, you agree to our use of cookies.",
    "We use cookies to personalise content and ads. Click Accept to agree, or manage your preferences in Settings.",
    "By using this site you consent to cookies. Read our Privacy Policy and Terms of Service.",
    "Cookies help us deliver our services. Accept all cookies or reject those that are not essential.",
    "We and our partners store cookies on your device to measure traffic and show you relevant advertising.",
    "Your browser is blocking cookies. Please enable them and reload the page to continue.",
]
PLACEHOLDERS = ["N/A", "TBD", "See above.", "No text available.", "test", "...", "Coming soon", "[removed]"]


def bad_rows(texts: list[str], foreign: list[str]) -> dict[str, list[str]]:
    """As many of each kind as there are `texts`. `foreign` holds texts in other languages."""
    chance = random.Random(0)
    rows = [text.split() for text in texts]

    def repeat(words: list[str]) -> str:
        """A word, a phrase or a whole text."""
        part = words[: chance.choice([1, 3, 12, len(words)])]
        return " ".join(part * max(len(words) // len(part), 3))

    def stub(words: list[str]) -> str:
        return chance.choice(PLACEHOLDERS) if chance.random() < 0.3 else " ".join(words[: chance.randint(1, 3)])

    def numbers(words: list[str]) -> str:
        digits, most = chance.choice([0, 0, 2]), chance.choice([10, 100, 10_000])
        return chance.choice([" ", ", "]).join(f"{chance.uniform(0, most):.{digits}f}" for _ in words)

    return {
        "Repeats": list(map(repeat, rows)),
        "Stubs": list(map(stub, rows)),
        "Numbers": list(map(numbers, rows)),
        "Cookie notice": [f"{text} {chance.choice(NOTICES)}" for text in texts],
        "Shuffled": [" ".join(chance.sample(words, len(words))) for words in rows],
        "Other languages": chance.sample(foreign, len(texts)),
    }
