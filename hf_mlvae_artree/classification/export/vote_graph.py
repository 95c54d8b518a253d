"""A vote-tree as a graph. Whatever depends on one token alone is a table in it."""

from typing import Any

import numpy as np
import onnx
import torch

from ...configuration.names import SINGLE
from ...configuration.votes import (
    LONGEST_RUN,
    MOST_FACTOR,
    MOST_SCORE,
    NEIGHBOURS,
    PAIR_BASE,
    SCALER_LIFT,
    SNAP,
    TIE_BREAK,
)
from ...data.labels import Labels
from .graph import FLOAT, INTEGER, Graph, Value
from .words import INPUTS, Groups, Trees, Words, as_array, with_units


@torch.no_grad()
def vote_graph(model: Any) -> onnx.ModelProto:
    """The same steps as `VoteTreeEncoder`'s."""
    graph, config, encoder = Graph(), model.config, model.model.encoder
    vectors = model.get_input_embeddings().weight * config.embedding_size**0.5
    words = Words.find(graph, config)
    texts, runs, width = words.texts, _runs(graph, words, config), config.num_labels
    shares = _votes(graph, words, encoder, vectors)
    if encoder.scaler is not None:
        scores, factors = _scores_and_factors(graph, words, runs, encoder.scaler, vectors)
        trees = Trees.of(scores, runs)
        totals, is_scaled = _path_products(factors, trees)
        shares = shares * totals.column()
    outputs = texts.sum(shares, width) + as_array(encoder.votes.base.weight)

    predicted = outputs.apply("ArgMax", axis=1)[texts.owner]  # (words, 1)
    importance = shares.apply("GatherElements", predicted, axis=1).apply("Abs").apply("Squeeze", [1])
    if encoder.scaler is not None:  # a subtree that scales nothing is ordered by the size of its shares
        is_scaler = graph.full(0, totals.size() + 1).put(trees.parent, is_scaled.to(INTEGER), "add")
        scalers = is_scaler.running_sum(exclusive=True)
        largest = graph.full(0.0, texts.total).put(texts.owner, importance, "max")[texts.owner]
        lifted = (largest + (scores / 4.0).apply("Sigmoid")) * ((trees.stop - trees.start).to(FLOAT) * TIE_BREAK + 1.0)
        importance = (scalers[trees.stop] > scalers[trees.start]).where(lifted, importance)
    padded = words.padded_outputs(Trees.of(importance, runs).parent)
    shares = texts.padded(shares * float(config.label_std), 0.0, width)
    return graph.model(
        INPUTS,
        {
            "logits": with_units(outputs, config),
            "parents": padded["parents"],
            "shares": (shares, FLOAT, ["batch", "words", width]),
            "word_ids": padded["word_ids"],
        },
    )


def _runs(graph: Graph, words: Words, config: Any) -> Groups:
    is_end = np.isin(np.arange(config.vocab_size), config.sentence_end_token_ids).astype(np.int64)
    ends = graph.value(is_end)[Value(graph, INPUTS[0]).apply("Reshape", [-1])]
    if config.join_sentence_ends:
        ends = (ends > ends.shifted(1, 0)).to(INTEGER)
    # Both rise, so their sum changes wherever either does.
    sentence = ends.running_sum(exclusive=True)[words.places[words.pieces.starts]] + words.texts.owner
    sentences = Groups.from_starts(sentence > sentence.shifted(-1, -1))
    return Groups.from_starts(sentences.position.apply("Mod", LONGEST_RUN).equals(0))


def _votes(graph: Graph, words: Words, encoder: Any, vectors: torch.Tensor) -> Value:
    parts, ids = encoder.votes, words.token_ids

    def table(rows: torch.Tensor) -> Value:
        is_choice = Labels.of_model(encoder.config).problem_type == SINGLE
        return graph.value(as_array(rows - rows.mean(1, keepdim=True) if is_choice else rows))

    votes = table(parts.output(encoder.hidden(vectors).relu()) + parts.token_rows.weight)[ids]
    if parts.pair_rows is not None:
        keys = words.token_texts.equals(words.token_texts.shifted(1, -1)).where(ids * PAIR_BASE + ids.shifted(1, 0), -1)
        levels = len(parts.pair_keys).bit_length()
        known = graph.value(np.pad(as_array(parts.pair_keys), (0, 2**levels), constant_values=2**62))
        row = graph.full(0, keys.size())
        for level in reversed(range(levels)):  # a binary search
            row = (known[row + 2**level] > keys).where(row, row + 2**level)
        rows = torch.nn.functional.pad(parts.pair_rows.weight / 2, (0, 0, 0, 1))
        halves = table(rows)[known[row].equals(keys).where(row, -1)]
        votes = votes + halves + halves.shifted(-1, 0.0)
    lengths = (words.pieces.lengths * words.texts.lengths[words.texts.owner]).to(FLOAT)
    return words.pieces.sum(votes, encoder.config.num_labels) / lengths.apply("Sqrt").column()


def _scores_and_factors(
    graph: Graph, words: Words, runs: Groups, scaler: Any, vectors: torch.Tensor
) -> tuple[Value, Value]:
    table = as_array(torch.cat([scaler.taps(scaler.hidden(vectors).relu()), scaler.trust[:, None]], dim=1))
    taps = words.pieces.sum(graph.value(table)[words.token_ids], table.shape[1])
    context = graph.value(0.0)
    for tap, step in enumerate(NEIGHBOURS, 1):
        is_near = runs.owner.shifted(step, -1).equals(runs.owner).to(FLOAT).column()
        context = context + taps.cut(3 * tap, 3 * tap + 3).shifted(step, 0.0) * is_near
    trust = taps.cut(-1, table.shape[1]) / words.pieces.lengths.to(FLOAT).column()
    changes = (taps.cut(1, 3) * context.cut(1, 3).apply("Sigmoid") * trust).apply("Tanh") * 2.0
    changes = (changes.apply("Abs") > SNAP).where(changes, 0.0)
    scores = taps.cut(0, 1) + context.cut(0, 1) + changes.apply("Abs") @ np.full((2, 1), SCALER_LIFT)
    return scores.apply("Squeeze", [1]).apply("Clip", -MOST_SCORE, MOST_SCORE), changes + 1.0


def _path_products(factors: Value, trees: Trees) -> tuple[Value, Value]:
    """Each word's total factor, and whether it differs from its parent's. The parent -1 is one more row."""
    side = (trees.parent < factors.graph.range(trees.parent.size())).to(INTEGER)
    own = factors.then(1.0).apply("Reshape", [-1])[trees.parent * 2 + side]
    products, above = own.then(1.0), trees.parent.then(-1)
    for _ in range((LONGEST_RUN - 1).bit_length()):
        products, above = products * products[above], above[above]
    totals = products.apply("Clip", -MOST_FACTOR, MOST_FACTOR)
    mine, parents = totals[:-1], totals[trees.parent]
    is_bounded = mine.apply("Abs").equals(MOST_FACTOR) | parents.apply("Abs").equals(MOST_FACTOR)
    return mine, (is_bounded & ~mine.equals(parents)) | (~is_bounded & ~own.equals(1.0))
