"""What `artree evaluate` finds in the explanations: whether they are faithful, and the words that lead them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from .explanations import Explanation, top_words
from .labelling import row_input
from .scoring import ScoredSplit

if TYPE_CHECKING:
    from .neural.torch_model import TorchModel

_STRONGEST_WORDS = 8  # for each label
_MOST_EXPLAINED = 20_000  # rows in which those are sought, which takes some seconds
_TRIAL_TOKENS = 1024  # leaving out each word in turn costs the square of a text's length


def faithfulness(model: "TorchModel", scored: ScoredSplit) -> dict[str, dict[str, float]]:
    """Test the model's ranking of words beside other methods, on the beginning of each text."""
    from .neural.faithfulness import RankingTrial

    _need_classes(scored)
    texts = [row.texts for row in scored.rows]
    pairs = [text["text_pair"] for text in texts] if model.takes_pairs else None
    model.tokenizer.model_max_length = min(model.max_tokens, _TRIAL_TOKENS)
    typed = model.typed([text["text"] for text in texts], pairs)
    return RankingTrial(model, [text.token_ids for text in typed]).report()


def root_words(scored: ScoredSplit, count: int) -> dict[str, dict[str, int]]:
    """Return the commonest roots for each predicted class."""
    _need_classes(scored)
    labels = scored.predictor.labels
    roots: dict[Any, Counter[str]] = {label: Counter() for label in labels.values}
    for result in explanations(scored, range(len(scored.rows))):
        words = zip(result["words"], result["parents"], strict=True)
        roots[result["label"]].update(word.lower() for word, parent in words if parent < 0)
    return {name: dict(roots[label].most_common(count)) for name, label in zip(labels.names, roots, strict=True)}


def strongest_words(scored: ScoredSplit) -> dict[str, list[str]]:
    """For each label, the words that weigh most in the texts that get it. For a number, those that move it each way."""
    labels = scored.predictor.labels
    step = 1 + len(scored.rows) // _MOST_EXPLAINED
    totals: defaultdict[str, defaultdict[str, float]] = defaultdict(lambda: defaultdict(float))
    for result in explanations(scored, range(0, len(scored.rows), step)):
        words = top_words(result)
        for word in words:
            name = labels.names[labels.values.index(result["label"])]
            if scored.is_regression and "shares" in result:
                name = "higher" if word.weight > 0 else "lower"
            # Relative to the text's heaviest word, so that no one text outvotes many.
            totals[name][word.phrase.lower()] += abs(word.weight / words[0].weight)
    names = sorted(totals) if scored.is_regression else labels.names
    return {name: sorted(totals[name], key=totals[name].__getitem__, reverse=True)[:_STRONGEST_WORDS] for name in names}


def explanations(scored: ScoredSplit, rows: Iterable[int]) -> Iterator[Explanation]:
    """Explain these of the scored rows."""
    return scored.predictor.explain(row_input(scored.rows[row]) for row in rows)


def _need_classes(scored: ScoredSplit) -> None:
    if scored.is_regression:
        raise ValueError("Faithfulness and root words are about a predicted class, and this model predicts a number.")
    if not scored.rows:
        raise ValueError("Faithfulness and root words need rows with a label that the model knows, and there are none.")
