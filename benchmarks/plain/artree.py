"""AR-Tree by recursion, one node at a time.

It is as quick as that allows: the BiLSTM and the scores are batched, the scores are read from the device once, a
missing child costs nothing, and sampled trees keep no gradients.
"""

from collections import defaultdict

import torch
from torch import Tensor
from torch.nn import functional

State = tuple[Tensor, Tensor]


class RecursiveARTree:
    """Shares the parameters of an `ARTreeForSequenceClassification` with the encoder ar-tree. Each token is a word."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.config = model.config
        self.weights = {name.removeprefix("model.encoder.tree."): value for name, value in model.named_parameters()}

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def words(self, texts: list[list[int]]) -> list[tuple[Tensor, Tensor, Tensor]]:
        """Each text's h, c and scores."""
        table = self.weights["model.embed_tokens.weight"]
        lengths = [len(text) for text in texts]
        flat = table[torch.tensor([token for text in texts for token in text])] * table.shape[1] ** 0.5
        vectors = flat.split(lengths)
        forward = self.lstm(0, list(vectors))
        backward = self.lstm(1, [text.flip(0) for text in vectors])
        states = [torch.cat([ahead, behind.flip(0)], dim=2) for ahead, behind in zip(forward, backward, strict=True)]
        if self.config.tree_policy == "evidence":
            votes = self.linear("policy.vote.2", self.linear("policy.vote.0", flat).relu())
            votes = votes - votes.mean(1, keepdim=True)
            guesses = [self.linear("policy.guess", state[:, 0].amax(0)).softmax(0) for state in states]
            scores = torch.cat([part @ guess for part, guess in zip(votes.split(lengths), guesses, strict=True)])
            scores = scores + 0.1 * votes.abs().amax(1)
            # Copies of a word tie, however their rows were rounded.
            firsts = ([text.index(token) for token in text] for text in texts)
            scores = torch.cat([part[own] for part, own in zip(scores.split(lengths), firsts, strict=True)])
        else:
            scores = self.linear("policy.scorer.2", self.linear("policy.scorer.0", torch.cat(states)[:, 0]).relu())[
                :, 0
            ]
        return [(state[:, 0], state[:, 1], part) for state, part in zip(states, scores.split(lengths), strict=True)]

    def lstm(self, direction: int, vectors: list[Tensor]) -> list[Tensor]:
        """For each text, (words, h and c, width)."""
        names = ("from_word.weight", "recurrent.weight", "from_word.bias")
        from_word, recurrent, bias = (self.weights[f"bilstm.{name}"].chunk(2)[direction] for name in names)
        h = c = bias.new_zeros(len(vectors), recurrent.shape[1])
        steps = []
        for inputs in torch.nn.utils.rnn.pad_sequence(vectors):
            h, c = torch.lstm_cell(inputs, (h, c), from_word, recurrent, bias, torch.zeros_like(bias))
            steps.append(torch.stack([h, c], dim=1))
        return [states[: len(text)] for states, text in zip(torch.stack(steps, dim=1), vectors, strict=True)]

    def grow(self, words: list[State], scores: list[float], start: int, stop: int, spans: list) -> State | None:
        """The state of the subtree over a span. Each choice is added to `spans`."""
        if start == stop:
            return None
        root = max(range(start, stop), key=scores.__getitem__)
        spans.append((root, start, stop))
        if stop - start == 1:
            return words[root]
        left, right = self.grow(words, scores, start, root, spans), self.grow(words, scores, root + 1, stop, spans)
        gates = self.linear("cell.from_word", words[root][0])
        for name, child in (("cell.from_left", left), ("cell.from_right", right)):
            if child is not None:
                gates = gates + self.linear(name, child[0])
        input_gate, forget_left, forget_word, forget_right, _, output_gate = gates.sigmoid().chunk(6)
        c = input_gate * gates.chunk(6)[4].tanh() + forget_word * words[root][1]
        for forget, child in ((forget_left, left), (forget_right, right)):
            if child is not None:
                c = c + forget * child[1]
        return output_gate * c.tanh(), c

    def classify(self, states: list[tuple[Tensor, Tensor, Tensor]], noise: Tensor | None = None) -> tuple[Tensor, list]:
        """The logits, and each text's choices. `noise` is added to the scores of all the words, laid end to end."""
        roots, choices, offset = [], [], 0
        for h, c, scores in states:
            noisy = scores if noise is None else scores + noise[offset : offset + len(h)]
            choices.append([])
            roots.append(self.grow(list(zip(h, c, strict=True)), noisy.tolist(), 0, len(h), choices[-1])[0])
            offset += len(h)
        return self.linear("head.output", self.linear("head.hidden", torch.stack(roots)).relu()), choices

    def logits(self, texts: list[list[int]]) -> Tensor:
        """Of the greedy trees."""
        return self.classify(self.words(texts))[0]

    def reinforce_loss(self, texts: list[list[int]], labels: Tensor) -> Tensor:
        """The paper's loss, with macro or micro normalisation as the config says."""
        states, count = self.words(texts), self.config.num_sampled_trees
        noise = -(-torch.rand(count * sum(map(len, texts)), dtype=states[0][2].dtype).log()).log()
        terms, zero = defaultdict(list), states[0][2].new_zeros(())
        for sample in noise.to(labels.device).chunk(count):
            with torch.no_grad():
                logits, choices = self.classify(states, sample)
            rights = (logits.argmax(1) == labels).tolist()
            for text, (_, _, scores), spans, right in zip(texts, states, choices, rights, strict=True):
                for root, start, stop in spans:
                    kind = text[root] if self.config.tree_policy == "reinforce-macro" else None
                    reward = (stop - start) * (1 if right else -1)
                    log_probability = scores[start:stop].log_softmax(0)[root - start] if stop - start > 1 else zero
                    terms[kind].append(-reward * log_probability)
        tree_loss = torch.stack([torch.stack(values).mean() for values in terms.values()]).mean()
        return functional.cross_entropy(self.classify(states)[0], labels) + 0.1 * tree_loss
