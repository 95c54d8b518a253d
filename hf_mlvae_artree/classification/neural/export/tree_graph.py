"""The paper's AR-Tree as an ONNX graph: a trace of the torch model's own steps, around the loops of `loops.py`."""

from typing import Any

import onnx
import onnx.inliner
import torch
from torch import Tensor, nn

from ....modeling.artree.evidence import Evidence
from ....modeling.artree.objectives import in_label_units
from ....modeling.artree.ties import with_exact_ties, word_hashes
from ....modeling.artree.words import Words, find_words
from . import loops
from .tracing import traced_graph

_ONNX_GATES = [0, 3, 1, 2]  # ONNX's order of our gates, which are enter, keep, candidate and leave
_CANDIDATE = 4  # among the Tree-LSTM's six gates


class TracedARTree(nn.Module):
    """The steps of `ScoredTree` and the head. Outside a trace, its loops give zeros."""

    @torch.no_grad()
    def __init__(self, model: Any) -> None:
        super().__init__()
        tree = model.model.encoder.tree
        self.config, self.policy, self.head = model.config, tree.policy, model.head
        self.table = nn.Parameter(model.get_input_embeddings().weight * model.config.embedding_size**0.5)
        bilstm, cell = tree.bilstm, tree.cell
        self.bilstm = nn.ParameterList(
            weight.unflatten(0, (2, 4, -1))[:, _ONNX_GATES].flatten(1, 2)
            for weight in (bilstm.from_word.weight, bilstm.recurrent.weight, bilstm.from_word.bias)
        )
        self.cell = nn.ParameterList(
            weight.clone()
            for weight in (cell.from_word.weight, cell.from_word.bias, cell.from_left.weight, cell.from_right.weight)
        )
        for weight in self.cell:
            weight.chunk(6)[_CANDIDATE].mul_(2)

    def forward(self, input_ids: Tensor, attention_mask: Tensor) -> tuple[Tensor, ...]:
        """The logits, parents and word ids, as the model gives them."""
        words = find_words(self.config, input_ids, attention_mask, None, None)
        texts, hidden = words.texts, self.config.hidden_size
        count = texts.owner.shape[0]
        grouping = (texts.owner, texts.lengths)

        vectors = self._word_vectors(words)
        inputs = (vectors, word_hashes(words), *grouping, *self.bilstm)
        h, c = _call(loops.word_states, inputs, torch.float32, [(count, hidden)] * 2, width=hidden // 2)
        scores = self.policy.score(vectors, h, texts, words)
        if isinstance(self.policy, Evidence):
            scores = with_exact_ties(scores, vectors, texts, words)
        start, stop, parents = _call(loops.tree_spans, (scores, *grouping), torch.int64, [(count,)] * 3)
        inputs = (h, c, start, stop, parents, *grouping, *self.cell)
        (roots,) = _call(loops.text_vectors, inputs, torch.float32, [(texts.count, hidden)])

        word_ids, _, parents = words.padded(scores, parents, input_ids)
        return in_label_units(self.config, self.head(roots)), parents, word_ids

    def _word_vectors(self, words: Words) -> Tensor:
        """The mean of each word's tokens. ONNX scatters slowly, so a word's first token is gathered instead."""
        pieces, token_ids = words.pieces, words.token_ids
        later = pieces.position.nonzero()[:, 0]
        firsts = self.table.index_select(0, token_ids.index_select(0, pieces.starts))
        others = self.table.index_select(0, token_ids.index_select(0, later))
        return firsts.index_add(0, pieces.owner.index_select(0, later), others) / pieces.lengths[:, None].float()


def tree_graph(model: Any) -> onnx.ModelProto:
    """Return the graph of a float32 model on the CPU."""
    graph = traced_graph(TracedARTree(model), ["logits", "parents", "word_ids"], model.config.vocab_size)
    graph.functions.extend(function.to_function_proto() for function in loops.FUNCTIONS)
    return onnx.inliner.inline_local_functions(graph)


def _call(
    function: Any, inputs: tuple[Tensor, ...], dtype: torch.dtype, shapes: list[tuple[int, ...]], **attributes: Any
) -> Any:
    """Put a call of one of the loops into the trace. Its outputs have these shapes."""
    name = f"{loops.OURS.domain}::{function.name}"
    dtypes = [dtype] * len(shapes)
    return torch.onnx.ops.symbolic_multi_out(name, inputs, attributes, dtypes=dtypes, shapes=shapes, version=1)
