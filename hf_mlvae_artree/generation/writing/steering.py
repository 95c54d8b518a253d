"""The logits processor through which an ml-VAE steers another language model."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn import functional
from transformers import LogitsProcessor, PreTrainedTokenizerBase, PreTrainedTokenizerFast

from ...configuration.mlvae import MLVAEConfig
from ...modeling.base import is_any
from ...modeling.mlvae.models import MLVAEForCausalLM
from ...modeling.mlvae.outline import MAX_SENTENCES, rows_of
from ...modeling.mlvae.rules.chosen import RulesProcessor, rules_for
from .follower import Follower
from .token_map import TokenMap, token_map
from .writer import decoded, end_id

_SHARE, _OUTLINE_SHARE = 0.5, 0.6  # the decoder's, of the mixed log probabilities
_PULL, _LIFT_RANGE = 0.9, (-2.0, 2.5)
_DRAFT_PULL = 2.5
COMMON_TOKENS = 700  # BPE gives commoner tokens lower ids
_FURTHER_TOKEN = 1.5  # nats, for each of the ml-VAE's tokens that a writer's token holds after the first
_FLOOR = -14.0  # of the decoder's log probabilities
_REACH = 10.0  # nats below its best token, past which the writer's grammar breaks
_PENALTY = 40.0  # finite, so that some token is always left
_LONG_WORD = re.compile("[!-~]{32}$")  # after which a space must come, or a number could go on for ever
_CANDIDATES = 256  # tokens that keep a probability
_LONG_SENTENCE = 64  # tokens, after which each one makes an end mark likelier


class Position(NamedTuple):
    """How far each paragraph has come, in the ml-VAE's tokens."""

    written: Tensor  # tokens
    finished: Tensor  # sentences
    at_end: Tensor  # whether it ends with an end mark, which the next token may yet undo
    overrun: Tensor  # by how many tokens its last sentence is longer than a long one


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

    def lean_toward(self, drafts: list[str]) -> None:
        """Pull toward the uncommon tokens of a draft for each code, in place of those that the code expects."""
        self.pull = torch.zeros(len(drafts), self.config.vocab_size, device=self.pull.device)
        for pull, ids in zip(self.pull, self.tokenizer(drafts, verbose=False)["input_ids"], strict=True):
            pull[[token for token in ids if token > COMMON_TOKENS]] = _DRAFT_PULL

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        if len(scores) % len(self.sentences):
            raise ValueError(f"There are {len(self.sentences)} codes for {len(scores)} texts: give one, or one each.")
        rows = torch.arange(len(scores)) // (len(scores) // len(self.sentences))
        return self.steer([text.rpartition("\n")[2] for text in decoded(self.other, input_ids.tolist())], rows, scores)

    @torch.no_grad()
    def steer(self, lines: list[str], rows: Tensor, scores: Tensor, is_given: bool = False) -> Tensor:
        """The log probabilities of the next tokens, given each paragraph so far, its code's index and its logits.

        If the text so far `is_given` by the caller, a full stop at its end does end the sentence.
        """
        config, rows = self.config, rows.to(self.sentences.device)
        ids, own = self.follower(lines, rows.tolist())
        tokens = token_map(self.tokenizer, config.sentence_end_token_ids[0], self.other, scores.shape[1], own.device)
        theirs = scores.to(own).log_softmax(1)
        position = _position(ids, config)
        mixed = self._mixed(theirs, own, ids, rows, position.written, tokens)
        may_glue = _break_runs(mixed, lines, position, tokens, is_given)
        mixed, candidates = mixed.topk(min(_CANDIDATES, mixed.shape[1]))

        kinds = torch.stack([tokens.joins_word, tokens.follows_mark, tokens.ends_sentence | tokens.is_barred], dim=1)
        joining, following, stopping = (theirs.clamp(min=-_PENALTY).exp() @ kinds.float()).unbind(1)
        ending, at_end = self._ending(own, stopping, position, rows), position.at_end
        # Whether a word goes on is the writer's to say, as the two split words differently. So is whether a full stop
        # ends its sentence, which it does not in "3.5", in "e.g." or before a closing quote.
        is_glued = torch.where(at_end[:, None], tokens.follows_mark[candidates], tokens.joins_word[candidates])
        is_glued &= (may_glue & (at_end | (ending < 1)))[:, None]
        glued = torch.where(at_end, following, joining).clamp(max=1 - 1e-6) * is_glued.any(1)
        kept = _scaled(mixed, is_glued, glued).maximum(_scaled(mixed, ~is_glued, (1 - glued) * (1 - ending)))
        result = torch.full_like(theirs, -torch.inf).scatter_(1, candidates, kept)
        result[:, self.end] = ((1 - glued) * ending).log()
        return result.to(scores)

    def _ending(self, own: Tensor, stopping: Tensor, position: Position, rows: Tensor) -> Tensor:
        """The probability that each paragraph ends here. `stopping` is the writer's for an end mark or a line break."""
        # A text may end without a mark, as chat messages do, if both models find it finished.
        chance = own[:, self.config.eos_token_id].exp() * torch.where(position.at_end, 1, stopping.sqrt())
        chance = (chance * (position.written > 0)).masked_fill(position.finished >= MAX_SENTENCES, 1)
        return torch.where(self.sentences[rows] > 0, position.finished >= self.sentences[rows], chance)

    def _mixed(
        self, theirs: Tensor, own: Tensor, ids: Tensor, rows: Tensor, written: Tensor, tokens: TokenMap
    ) -> Tensor:
        """Both models' scores for each of the writer's tokens, (texts, vocabulary), not normalised."""
        plain = self.share * own.clamp(min=_FLOOR)
        pull = functional.pad(self.pull[rows], (0, own.shape[1] - self.pull.shape[1]))
        pull.scatter_(1, ids, pull.gather(1, ids).clamp(max=0))  # or it would say its topic's words over and over
        self.bans.rows = rows
        steered = self.bans(ids, plain + pull).clamp(min=-_PENALTY)
        # Within a word no rule applies, or a long name could not be spelled twice.
        places = tokens.first + own.shape[1] * tokens.joins_word
        ours = torch.cat([steered, plain], dim=1).gather(1, places.expand(len(ids), -1))
        if (written == 0).any():
            ours = torch.where(written[:, None] == 0, steered[:, tokens.first_at_start], ours)
        mixed = ours.add_(theirs, alpha=1 - self.share).sub_(self.share * _FURTHER_TOKEN * tokens.further)
        foreign, barred = tokens.is_foreign.nonzero()[:, 0], tokens.is_barred.nonzero()[:, 0]
        best = theirs.index_fill(1, barred, -torch.inf).amax(1, keepdim=True)
        mixed.sub_((theirs < best - _REACH).float(), alpha=_PENALTY).index_fill_(1, barred, -torch.inf)
        # A token of which the decoder can say nothing stands as far below the mix's best as below the writer's.
        top = mixed.index_fill_(1, foreign, -torch.inf).amax(1, keepdim=True)
        mixed[:, foreign] = theirs[:, foreign] - best + top
        return mixed


def _position(ids: Tensor, config: MLVAEConfig) -> Position:
    is_marker = is_any(ids, *config.sentence_end_token_ids)
    is_text = ~is_any(ids, config.pad_token_id, config.bos_token_id) & ~is_marker
    finished, at_end = is_marker.sum(1), is_marker[:, -1]
    is_last = is_marker.cumsum(1) == (finished - at_end.long())[:, None]
    return Position(is_text.sum(1), finished, at_end, (is_text & is_last).sum(1) - _LONG_SENTENCE)


def _break_runs(mixed: Tensor, lines: list[str], position: Position, tokens: TokenMap, is_given: bool) -> Tensor:
    """Change the scores so that no run of spaces, word or sentence goes on. Returns where the last word may."""
    may_glue = (position.written > 0) & (position.overrun <= 0)
    for row, (line, at_end) in enumerate(zip(lines, position.at_end.tolist(), strict=True)):
        overrun = int(position.overrun[row])
        if line.endswith(" "):
            mixed[row] -= _PENALTY * tokens.opens_word
        elif (at_end and line[-1].isascii() and (overrun > 0 or is_given)) or _LONG_WORD.search(line[-32:]):
            mixed[row] -= _PENALTY * ~tokens.opens_word
            may_glue[row] = False
        if overrun > 0 and not at_end:
            mixed[row] += overrun * tokens.ends_sentence
    return may_glue


def _scaled(scores: Tensor, chosen: Tensor, total: Tensor) -> Tensor:
    """Log probabilities for the chosen scores of each row, which keep their ratios and add up to its total."""
    shares = scores.masked_fill(~chosen, -torch.inf).log_softmax(1).nan_to_num(-torch.inf, neginf=-torch.inf)
    return shares + total.log()[:, None]
