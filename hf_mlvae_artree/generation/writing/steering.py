"""The logits processor through which an ml-VAE steers another language model."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional
from transformers import LogitsProcessor, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ...modeling.base import is_any
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.outline import MAX_SENTENCES, rows_of
from ...modeling.mlvae.rules.chosen import RulesProcessor, rules_for
from .follower import Follower
from .token_map import TokenMap, token_map
from .writer import end_id

_SHARE, _OUTLINE_SHARE = 0.5, 0.7  # the decoder's, of the mixed log probabilities
_OPENING_SHARE, _OPENING_TOKENS = 0.85, 4  # without which the first words often lead to another subject
_PULL, _LIFT_RANGE = 0.9, (-2.0, 2.5)
_FURTHER_TOKEN = 1.5  # nats, for each of the ml-VAE's tokens that a writer's token holds after the first
_FLOOR = -14.0  # of the decoder's log probabilities
_REACH = 9.0  # nats below its best token, past which the writer's grammar breaks
_PENALTY = 40.0  # finite, so that some token is always left
_LONG_SENTENCE = 64  # tokens, after which each one makes an end mark likelier


class Steering(LogitsProcessor):
    """Mixes a language model's log probabilities with those of the ml-VAE's decoder, and ends its paragraphs.

    The decoder reads the last line of each text, so earlier lines of a prompt are for the language model alone.

    Args:
        model: The ml-VAE.
        tokenizer: Its tokenizer.
        other: The tokenizer of the language model.
        codes: One for all rows of a batch, or one for each prompt. An ml-vae-p needs the outlines behind them.
        rules: The decoding rules that the user chose.
    """

    def __init__(
        self,
        model: MLVAEForCausalLM,
        tokenizer: PreTrainedTokenizerFast,
        other: PreTrainedTokenizerBase,
        codes: Tensor,
        rules: Mapping[str, Any],
    ) -> None:
        config, parts = model.config, model.decoding_parts
        if rules.get("known_words"):
            raise ValueError("known_words cannot be used with a writer, which brings words of its own.")
        self.config, self.tokenizer, self.other, self.end = config, tokenizer, other, end_id(other)
        self.follower = Follower(model, tokenizer, codes)
        bans = {name: rules.get(name, size) for name, size in (("repeat_ban", 3), ("paragraph_ban", 4))}
        self.bans = RulesProcessor(rules_for(bans, parts, codes), config, 1)
        self.pull = codes.new_zeros(len(codes), 0, dtype=torch.float32)
        if parts.topics is not None:
            with torch.no_grad():
                lift = parts.topics.lift(codes[:, : config.latent_size])
            self.pull = rules.get("topic_pull", _PULL) * lift.clamp(*_LIFT_RANGE)
        self.share = _SHARE if model.outliner is None else _OUTLINE_SHARE
        self.sentences = torch.full((len(codes),), rules.get("sentences") or 0, device=codes.device)  # 0 if not fixed
        if model.outliner is not None:
            self.sentences = rows_of(codes, config)[:, :, 0].sum(1).long()

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        if len(scores) % len(self.sentences):
            raise ValueError(f"There are {len(self.sentences)} codes for {len(scores)} texts: give one, or one each.")
        rows = torch.arange(len(scores)) // (len(scores) // len(self.sentences))
        return self.steer([text.rpartition("\n")[2] for text in decoded(self.other, input_ids)], rows, scores)

    @torch.no_grad()
    def steer(self, lines: list[str], rows: Tensor, scores: Tensor) -> Tensor:
        """The log probabilities of the next tokens, given each paragraph so far, its code's index and its logits."""
        config, rows = self.config, rows.to(self.sentences.device)
        ids, own = self.follower(lines, rows.tolist())
        tokens = token_map(self.tokenizer, config.sentence_end_token_ids[0], self.other, scores.shape[1], own.device)
        theirs = scores.to(own).log_softmax(1)

        is_marker = is_any(ids, *config.sentence_end_token_ids)
        is_text = ~is_any(ids, config.pad_token_id, config.bos_token_id) & ~is_marker
        written, finished, at_end = is_text.sum(1), is_marker.sum(1), is_marker[:, -1]
        overrun = (is_text & (is_marker.cumsum(1) == finished[:, None])).sum(1) - _LONG_SENTENCE
        mixed = self._mixed(theirs, own, ids, rows, written, tokens)
        for row in (row for row, line in enumerate(lines) if line.endswith(" ")):
            mixed[row] -= _PENALTY * tokens.opens_word
        for row in (overrun > 0).nonzero()[:, 0].tolist():
            mixed[row] += overrun[row] * tokens.ends_sentence

        # Whether a word goes on is the writer's to say, as the two split words differently. The same holds for what
        # may follow a full stop without opening a sentence: "3.5", "e.g." or a closing quote.
        is_glued = (tokens.joins_word | (tokens.closes & at_end[:, None])) & ~tokens.is_barred
        is_glued &= ((written > 0) & (overrun <= 0))[:, None]
        glued = (theirs.exp() * is_glued).sum(1).clamp(max=1 - 1e-6)
        wanted = self.sentences[rows]
        ending = torch.where(at_end, own[:, config.eos_token_id].exp(), self._early_end(theirs, own, tokens))
        ending = torch.where(
            wanted > 0, finished >= wanted, (ending * (written > 0)).masked_fill(finished >= MAX_SENTENCES, 1)
        )
        glued = glued * (at_end | (ending < 1))
        result = torch.where(
            is_glued,
            mixed + (glued.log() - mixed.masked_fill(~is_glued, -1e9).logsumexp(1))[:, None],
            mixed + (((1 - glued) * (1 - ending)).log() - mixed.masked_fill(is_glued, -1e9).logsumexp(1))[:, None],
        )
        result[:, self.end] = ((1 - glued) * ending).log()
        return result.to(scores)

    def _mixed(
        self, theirs: Tensor, own: Tensor, ids: Tensor, rows: Tensor, written: Tensor, tokens: TokenMap
    ) -> Tensor:
        """(texts, the writer's vocabulary), not normalised."""
        share = torch.where(written < _OPENING_TOKENS, _OPENING_SHARE, self.share)[:, None]
        plain = share * own.clamp(min=_FLOOR)
        pull = functional.pad(self.pull[rows], (0, own.shape[1] - self.pull.shape[1]))
        pull.scatter_(1, ids, pull.gather(1, ids).clamp(max=0))  # or it would say its topic's words over and over
        self.bans.rows = rows
        steered = self.bans(ids, plain + pull).clamp(min=-_PENALTY)
        ours = torch.cat([steered, plain], dim=1).index_select(1, tokens.first + own.shape[1] * tokens.joins_word)
        if (written == 0).any():
            ours = torch.where(written[:, None] == 0, steered.index_select(1, tokens.first_at_start), ours)
        mixed = (1 - share) * theirs + ours - share * _FURTHER_TOKEN * tokens.further
        mixed = torch.where(tokens.is_foreign, theirs, mixed).masked_fill_(tokens.is_barred, -torch.inf)
        best = theirs.masked_fill(tokens.is_barred, -torch.inf).amax(1, keepdim=True)
        return mixed - _PENALTY * (theirs < best - _REACH)

    def _early_end(self, theirs: Tensor, own: Tensor, tokens: TokenMap) -> Tensor:
        """The chance that a text ends without an end mark, as chat messages do. Both models must find it finished."""
        is_over = theirs[:, tokens.ends_sentence | tokens.is_barred].logsumexp(1)
        return (own[:, self.config.eos_token_id] + is_over / 2).exp()


def decoded(tokenizer: PreTrainedTokenizerBase, ids: Tensor) -> list[str]:
    """The texts of (texts, tokens), with their spaces as the tokens have them."""
    return tokenizer.batch_decode(ids.tolist(), skip_special_tokens=True, clean_up_tokenization_spaces=False)
