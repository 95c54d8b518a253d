"""Test whether the words that a ranking puts first are those that the prediction rests on (DeYoung et al. 2020)."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable

import torch
from torch import Tensor

from ...configuration.votes import VOTE_TREE
from ...metrics.faithfulness import Faithfulness
from ...modeling.artree.words import find_words
from ...modeling.batching import by_length, pad
from ...text.batches import chunks
from ..word_trees import WordTree
from .torch_model import TorchModel

SHARES = (0.01, 0.05, 0.1, 0.2, 0.5)  # of a text's words that are taken out, as in that paper

Rankings = list[list[int]]  # each text's words, the most important first


class RankingTrial:
    """The model's predictions for some tokenized texts, and the rival ways to rank their words."""

    def __init__(self, classifier: TorchModel, rows: list[list[int]]) -> None:
        self.classifier, self.rows = classifier, rows
        self.trees = classifier.trees(rows)
        self.whole, self.predicted = classifier.probabilities(classifier.logits(rows)).max(1)

    def report(self) -> dict[str, dict[str, float]]:
        """For each method: comprehensiveness, sufficiency and the milliseconds that its ranking takes for a text."""
        methods: dict[str, Callable[[], Rankings]] = {
            "tree": self.tree,
            "random": self.random,
            "tf-idf": self.tf_idf,
            "gradient x input": self.gradient_times_input,
            "leave-one-out": self.leave_one_out,
        }
        config = self.classifier.config
        if config.encoder_type == VOTE_TREE and config.backbone_config is not None:
            del methods["gradient x input"]  # no gradient passes its frozen backbone
        longest = pad([max(self.rows, key=len)], self.classifier.tokenizer)  # refused now, if it has no gradients
        self.classifier.model.model.encoder.check_trainable(find_words(config, longest, None, None, None))
        report = {}
        for name, rank in methods.items():
            start = time.perf_counter()
            rankings = rank()
            cost = 1000 * (time.perf_counter() - start) / len(self.rows)
            report[name] = self.judge(rankings) | {"ms_per_text": cost}
        return report

    def judge(self, rankings: Rankings) -> dict[str, float]:
        """Take the top words out, and then keep them alone."""
        parts = [
            (text, ranking, math.ceil(share * len(ranking)))
            for text, ranking in enumerate(rankings)
            for share in SHARES
        ]
        without = self._probabilities((text, set(ranking[top:])) for text, ranking, top in parts)
        alone = self._probabilities((text, set(ranking[:top])) for text, ranking, top in parts)
        shape = (len(rankings), len(SHARES))
        return Faithfulness().compute(whole=self.whole, without=without.view(shape), alone=alone.view(shape))

    def tree(self) -> Rankings:
        """Rank the words as the model's explanation does. Its cost includes the prediction."""
        return [tree.ranking() for tree in self.classifier.trees(self.rows)]

    def random(self) -> Rankings:
        """Rank the words at random."""
        generator = random.Random(0)
        return [generator.sample(range(len(tree.parents)), len(tree.parents)) for tree in self.trees]

    def tf_idf(self) -> Rankings:
        """Rank the words by tf-idf, with document frequencies from these texts."""
        texts = [_spellings(tree) for tree in self.trees]
        documents = Counter(word for words in texts for word in set(words))
        return [
            _ranked([counts[word] * math.log(len(texts) / documents[word]) for word in words])
            for words, counts in zip(texts, map(Counter, texts), strict=True)
        ]

    def gradient_times_input(self) -> Rankings:
        """Rank by the gradient of the predicted class's probability, times each word's embedding."""
        model, rankings = self.classifier.model, {}
        embedded: list[Tensor] = []

        def keep(module: torch.nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> Tensor:
            embedded[:] = [output.detach().requires_grad_()]
            return embedded[0]

        with model.get_input_embeddings().register_forward_hook(keep):
            for batch in by_length(self.rows):
                input_ids = pad([self.rows[text] for text in batch], self.classifier.tokenizer).to(model.device)
                output = model(input_ids, output_tree=True)
                chosen = self.classifier.probabilities(output.logits)[range(len(batch)), self.predicted[batch].tolist()]
                (gradient,) = torch.autograd.grad(chosen.sum(), embedded)
                is_word = output.word_ids >= 0
                places = (is_word.nonzero()[:, 0], output.word_ids[is_word])
                products = (gradient * embedded[0].detach()).sum(-1)[is_word]
                scores = products.new_zeros(output.parents.shape).index_put_(places, products, accumulate=True)
                for text, row in zip(batch, scores.tolist(), strict=True):
                    rankings[text] = _ranked(row[: len(self.trees[text].parents)])
        return [rankings[text] for text in range(len(self.rows))]

    def leave_one_out(self) -> Rankings:
        """Rank by the fall in the predicted class's probability when the word is taken out."""
        lengths = [len(tree.parents) for tree in self.trees]
        remaining = self._probabilities(
            (text, {*range(length)} - {word}) for text, length in enumerate(lengths) for word in range(length)
        )
        return [_ranked((-values).tolist()) for values in remaining.split(lengths)]

    def _probabilities(self, variants: Iterable[tuple[int, Collection[int]]]) -> Tensor:
        """The predicted class's probability, for texts of which only some words are kept."""
        results = [torch.zeros(0)]
        for chunk in chunks(variants, size=lambda variant: len(variant[1])):
            rows = [self.trees[text].keeping(words, self.classifier.tokenizer.pad_token_id) for text, words in chunk]
            probabilities = self.classifier.probabilities(self.classifier.logits(rows))
            results.append(probabilities[range(len(chunk)), self.predicted[[text for text, _ in chunk]]])
        return torch.cat(results)


def _ranked(scores: list[float]) -> list[int]:
    return sorted(range(len(scores)), key=lambda word: -scores[word])


def _spellings(tree: WordTree) -> list[tuple[int, ...]]:
    words: list[tuple[int, ...]] = [()] * len(tree.parents)
    for token, word in zip(tree.token_ids, tree.word_ids, strict=True):
        if word >= 0:
            words[word] += (token,)
    return words
