"""Mix a language model's next-token probabilities with those of an ml-VAE's decoder, and end its paragraphs."""

import re
from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import PreTrainedTokenizerBase

from ...configuration.mlvae import MLVAEConfig
from ...modeling.base import is_any
from ...modeling.mlvae.outline import MAX_SENTENCES
from ...modeling.mlvae.rules.chosen import RulesProcessor, rules_for
from ..decoder import Decoder
from .follower import Follower
from .token_map import TokenMap, token_map
from .writer import end_id

COMMON_TOKENS = 700  # which carry no topic. BPE gives commoner tokens lower ids.

# These were chosen on validation abstracts. More weight or pull keeps the topic better, and costs grammar.
_WEIGHT = 0.5  # of a reliable decoder's log probabilities in the mix
_OUTLINE_WEIGHT = 0.6  # the same for an ml-vae-p, whose decoder alone knows the rows
_TOPIC_PULL = 0.9
_OFFSET_RANGE = (-2.0, 2.5)  # nats, so that no single word is forced or ruled out by the topic
_DRAFT_PULL = 2.5  # nats, toward each uncommon token of the decoder's own draft
_BANS = {"repeat_ban": 3, "paragraph_ban": 4}

_FURTHER_TOKEN = 1.5  # nats, for each of the ml-VAE's tokens that a writer's token holds after the first
_FLOOR = -14.0  # of the decoder's log probabilities, so that it cannot veto a word that it has never seen
_REACH = 10.0  # nats below its best token, past which the writer's grammar breaks
_PENALTY = 40.0  # nats that rule a token out. It is finite, so that some token is always left.
_CANDIDATES = 256  # tokens that keep a probability, which is more than any usual top-k
_LONG_SENTENCE = 64  # tokens, after which each one makes an end mark likelier
_LONG_WORD_CHARACTERS = 32  # after which a space must come, or a number could go on for ever
_LONG_WORD = re.compile(f"[!-~]{{{_LONG_WORD_CHARACTERS}}}")


class Position(NamedTuple):
    """How far each paragraph has come, in the ml-VAE's tokens."""

    written: Tensor  # tokens
    finished: Tensor  # sentences
    at_end: Tensor  # whether it ends with an end mark, which the next token may yet undo
    overrun: Tensor  # by how many tokens its last sentence is longer than a long one


class Steering:
    """Gives the next-token probabilities of paragraphs that another language model writes for some latents.

    Args:
        decoder: The ml-VAE's, with the decoding rules that the user chose.
        tokenizer: That of the language model.
        latents: One for each paragraph.
        counts: How many sentences each is to have, or 0 where it ends by itself.
        reliability: From 0 to 1: how much of its full weight the decoder gets. At 0 it gives only the topic.
    """

    def __init__(
        self, decoder: Decoder, tokenizer: PreTrainedTokenizerBase, latents: Tensor, counts: Tensor, reliability: float
    ) -> None:
        model, rules, parts = decoder.model, decoder.rules, decoder.model.decoding_parts
        if rules.get("known_words"):
            raise ValueError("known_words cannot be used with a writer, which brings words of its own.")
        self.config, self.own_tokenizer = model.config, decoder.tokenizer
        self.tokenizer, self.end = tokenizer, end_id(tokenizer)
        self.counts = counts.to(latents.device)
        self.weight = reliability * (_WEIGHT if model.outliner is None else _OUTLINE_WEIGHT)
        self.follower = Follower(model, decoder.tokenizer, latents)
        bans = {name: rules.get(name, size) for name, size in _BANS.items()}
        self.bans = RulesProcessor(rules_for(bans, parts, latents), self.config, 1)
        self.pull = latents.new_zeros(len(latents), 0, dtype=torch.float32)  # nats for each of the ml-VAE's tokens
        if parts.topics is not None:
            with torch.no_grad():
                offsets = parts.topics.logit_offsets(latents[:, : self.config.latent_size])
            self.pull = rules.get("topic_pull", _TOPIC_PULL) * offsets.clamp(*_OFFSET_RANGE)

    def pull_toward(self, drafts: list[str]) -> None:
        """Pull toward the uncommon tokens of a draft for each latent, in place of those that its code expects."""
        self.pull = torch.zeros(len(drafts), self.config.vocab_size, device=self.pull.device)
        for pull, ids in zip(self.pull, self.own_tokenizer(drafts, verbose=False)["input_ids"], strict=True):
            pull[[token for token in ids if token > COMMON_TOKENS]] = _DRAFT_PULL

    @torch.no_grad()
    def __call__(self, paragraphs: list[str], rows: Tensor, logits: Tensor, is_given: bool = False) -> Tensor:
        """The log probabilities of the next tokens, (paragraphs, the language model's vocabulary).

        Args:
            paragraphs: Each one's text so far.
            rows: The index of each one's latent.
            logits: The language model's. A token at minus infinity stays there, also the end token.
            is_given: The texts are a caller's, so a full stop at the end of one does end its sentence.
        """
        rows = rows.to(self.counts.device)
        ids, own = self.follower(paragraphs, rows.tolist())
        marker = self.config.sentence_end_token_ids[0]
        tokens = token_map(self.own_tokenizer, marker, self.tokenizer, logits.shape[1], own.device)
        theirs = logits.to(own).log_softmax(1)
        position = _position(ids, self.config)

        mixed = self._mixed(theirs, self._decoder_scores(own, ids, rows, position, tokens), tokens)
        may_attach = _stop_runs(mixed, paragraphs, position, tokens, is_given)
        mixed, candidates = mixed.topk(min(_CANDIDATES, mixed.shape[1]))

        kinds = torch.stack([tokens.joins_word, tokens.follows_mark, tokens.ends_sentence | tokens.is_barred], dim=1)
        joining, following, stopping = (theirs.clamp(min=-_PENALTY).exp() @ kinds.float()).unbind(1)
        ending = self._ending(own, stopping, position, rows).masked_fill(theirs[:, self.end].isneginf(), 0)

        # Whether a word goes on is the writer's to say, as the two split words differently. So is whether a full stop
        # ends its sentence, which it does not in "3.5", in "e.g." or before a closing quote. So the tokens that attach
        # to the last one keep the writer's total probability, and the others share the rest with the paragraph's end.
        at_end = position.at_end
        attaches = torch.where(at_end[:, None], tokens.follows_mark[candidates], tokens.joins_word[candidates])
        attaches &= (may_attach & (at_end | (ending < 1)))[:, None]
        attaching = torch.where(at_end, following, joining).clamp(max=1 - 1e-6).masked_fill(~attaches.any(1), 0)
        attached = _with_total(mixed, attaches, attaching)
        apart = _with_total(mixed, ~attaches, (1 - attaching) * (1 - ending))
        result = torch.full_like(theirs, -torch.inf).scatter_(1, candidates, attached.maximum(apart))
        result[:, self.end] = ((1 - attaching) * ending).log()
        return result.to(logits)

    def _decoder_scores(self, own: Tensor, ids: Tensor, rows: Tensor, position: Position, tokens: TokenMap) -> Tensor:
        """The ml-VAE's part of the mix for each of the writer's tokens: weighted log probability, pull and bans."""
        weighted = self.weight * own.clamp(min=_FLOOR)
        pull = functional.pad(self.pull[rows], (0, own.shape[1] - self.pull.shape[1]))
        pull.scatter_(1, ids, pull.gather(1, ids).clamp(max=0))  # or it would say its topic's words over and over
        self.bans.rows = rows
        steered = self.bans(ids, weighted + pull).clamp(min=-_PENALTY)
        # Within a word no rule applies, or a long name could not be spelled twice.
        scores = torch.where(tokens.joins_word, weighted[:, tokens.first], steered[:, tokens.first])
        is_empty = position.written == 0
        if is_empty.any():
            scores = torch.where(is_empty[:, None], steered[:, tokens.first_at_start], scores)
        return scores - self.weight * _FURTHER_TOKEN * tokens.further

    def _mixed(self, theirs: Tensor, ours: Tensor, tokens: TokenMap) -> Tensor:
        """Both models' scores for each of the writer's tokens, not normalised."""
        foreign, barred = tokens.is_foreign.nonzero()[:, 0], tokens.is_barred.nonzero()[:, 0]
        their_best = theirs.index_fill(1, barred, -torch.inf).amax(1, keepdim=True)
        mixed = ours + (1 - self.weight) * theirs
        mixed = torch.where(theirs < their_best - _REACH, mixed - _PENALTY, mixed)
        mixed[:, barred] = -torch.inf
        # A token of which the decoder can say nothing stands as far below the mix's best as below the writer's.
        mixed[:, foreign] = -torch.inf
        mixed[:, foreign] = theirs[:, foreign] - their_best + mixed.amax(1, keepdim=True)
        return mixed

    def _ending(self, own: Tensor, stopping: Tensor, position: Position, rows: Tensor) -> Tensor:
        """The probability that each paragraph ends here. `stopping` is the writer's for an end mark or a line break."""
        # A text may end without a mark, as chat messages do, if both models find it finished.
        by_itself = own[:, self.config.eos_token_id].exp() * torch.where(position.at_end, 1, stopping.sqrt())
        by_itself = by_itself.masked_fill(position.written == 0, 0).masked_fill(position.finished >= MAX_SENTENCES, 1)
        counts = self.counts[rows]
        return torch.where(counts > 0, (position.finished >= counts) & position.at_end, by_itself)


def _position(ids: Tensor, config: MLVAEConfig) -> Position:
    is_marker = is_any(ids, *config.sentence_end_token_ids)
    is_text = ~is_any(ids, config.pad_token_id, config.bos_token_id) & ~is_marker
    finished, at_end = is_marker.sum(1), is_marker[:, -1]
    in_last_sentence = is_marker.cumsum(1) == (finished - at_end.long())[:, None]
    return Position(is_text.sum(1), finished, at_end, (is_text & in_last_sentence).sum(1) - _LONG_SENTENCE)


def _stop_runs(mixed: Tensor, paragraphs: list[str], position: Position, tokens: TokenMap, is_given: bool) -> Tensor:
    """Change the scores so that no run of spaces, word or sentence goes on for ever.

    Returns, for each paragraph, whether the next token may attach to its last one.
    """
    may_attach = (position.written > 0) & (position.overrun <= 0)
    for row, text in enumerate(paragraphs):
        at_end, overrun = bool(position.at_end[row]), int(position.overrun[row])
        sentence_is_over = at_end and text[-1].isascii() and (overrun > 0 or is_given)
        if text.endswith(" "):
            mixed[row, tokens.opens_word] -= _PENALTY
        elif sentence_is_over or _LONG_WORD.fullmatch(text[-_LONG_WORD_CHARACTERS:]):
            mixed[row, ~tokens.opens_word] -= _PENALTY
            may_attach[row] = False
        if overrun > 0 and not at_end:
            mixed[row, tokens.ends_sentence] += overrun
    return may_attach


def _with_total(scores: Tensor, chosen: Tensor, total: Tensor) -> Tensor:
    """Log probabilities for the chosen scores of each row, which keep their ratios and add up to its total."""
    shares = scores.masked_fill(~chosen, -torch.inf).log_softmax(1).nan_to_num(-torch.inf, neginf=-torch.inf)
    return shares + total.log()[:, None]
