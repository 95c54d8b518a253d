"""Sample by the Gumbel-max trick, with noise that is a hash of a counter, so that no row depends on its batch."""

from torch import Tensor

# The constants of the SplitMix64 mixer, as signed 64-bit numbers: an increment, and each round's shift and multiplier.
_INCREMENT = 0x9E3779B97F4A7C15 - 2**64
_ROUNDS = ((30, 0xBF58476D1CE4E5B9 - 2**64), (27, 0x94D049BB133111EB - 2**64))
_FRACTION_BITS = 23  # of a float32


def gumbel_choice(logits: Tensor, counters: Tensor, temperature: float, top_k: int) -> Tensor:
    """Sample a token for each row, with noise that depends on the row's counter alone. A `top_k` of 0 allows all."""
    vocabulary = logits.shape[1]
    scores, candidates = logits.topk(min(top_k or vocabulary, vocabulary))
    noise = gumbel_noise(counters[:, None] * vocabulary + candidates)
    return candidates.gather(1, (scores + temperature * noise).argmax(1, keepdim=True))[:, 0]


def gumbel_noise(counters: Tensor) -> Tensor:
    """Standard Gumbel noise for each counter. The products wrap around."""
    mixed = counters * _INCREMENT
    for shift, multiplier in _ROUNDS:
        mixed = (mixed ^ _unsigned_shift(mixed, shift)) * multiplier
    uniform = (_unsigned_shift(mixed, 64 - _FRACTION_BITS) + 0.5) / 2**_FRACTION_BITS
    return -(-uniform.log()).log()


def _unsigned_shift(values: Tensor, bits: int) -> Tensor:
    return (values >> bits) & (2 ** (64 - bits) - 1)
