"""ml-VAE on a batch padded to (paragraphs, sentences, words), with PyTorch's own LSTM and full logits."""

import torch
from torch import Tensor
from torch.nn import functional
from torch.nn.utils.rnn import pad_sequence


class PaddedMLVAE:
    """Shares the parameters of an `MLVAEForCausalLM`: ml-vae-d with the default additions, and no dropout."""

    def __init__(self, model: torch.nn.Module) -> None:
        self.config = model.config
        self.weights = {name.removeprefix("model."): value for name, value in model.named_parameters()}

    def linear(self, name: str, inputs: Tensor) -> Tensor:
        return functional.linear(inputs, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def mlp(self, name: str, inputs: Tensor) -> Tensor:
        return self.linear(f"{name}.2", self.linear(f"{name}.0", inputs).relu())

    def norm(self, name: str, inputs: Tensor) -> Tensor:
        weight, bias = self.weights[f"{name}.weight"], self.weights[f"{name}.bias"]
        return functional.layer_norm(inputs.to(weight.dtype), weight.shape, weight, bias)

    def embed(self, ids: Tensor) -> Tensor:
        table = self.weights["embed_tokens.weight"]
        return functional.rms_norm(functional.embedding(ids, table), table.shape[1:], eps=1e-6)

    def cube(self, texts: list[list[int]], values: list[list[int]], shift: int) -> Tensor:
        """Cut `values` where the texts' sentences end, at the marker or one after it, and pad with -100."""
        paragraphs = []
        for text, row in zip(texts, values, strict=True):
            cuts = [at + shift for at, token in enumerate(text) if token in self.config.sentence_end_token_ids]
            paragraphs.append([part for part in torch.tensor(row).tensor_split(cuts) if len(part)])
        flat = pad_sequence([part for parts in paragraphs for part in parts], batch_first=True, padding_value=-100)
        cube = pad_sequence(flat.split([len(parts) for parts in paragraphs]), batch_first=True, padding_value=-100)
        return cube.to(self.weights["lm_head.bias"].device)

    def convolve(self, name: str, inputs: Tensor, mask: Tensor) -> Tensor:
        """A CNN of width three along the last but one dimension, max-pooled."""
        padded = functional.pad(inputs * mask[..., None], (0, 0, 1, 1))
        windows = torch.cat([padded[..., :-2, :], padded[..., 1:-1, :], padded[..., 2:, :]], dim=-1)
        return self.linear(name, windows).masked_fill(~mask[..., None], -1e9).amax(-2) * mask.any(-1, keepdim=True)

    def lstm(self, inputs: Tensor, start: Tensor, from_input: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
        weights = [from_input, recurrent, bias, torch.zeros_like(bias)]
        state = (start[None].to(inputs.dtype), inputs.new_zeros(1, *start.shape))
        return torch.lstm(inputs, state, weights, True, 1, 0.0, True, False, True)[0]

    def gaussian(self, parameters: Tensor) -> torch.distributions.Normal:
        mean, raw = parameters.to(self.weights["lm_head.bias"].dtype).chunk(2, dim=-1)
        return torch.distributions.Normal(mean, (5 * torch.tanh(raw / 10)).exp())

    def loss(self, texts: list[list[int]]) -> Tensor:
        """The training loss of tokenized texts, each from its start token to its end token."""
        config, weights = self.config, self.weights
        read, targets = [text[:-1] for text in texts], [text[1:] for text in texts]

        ids = self.cube(read, read, shift=1)
        sentences = self.convolve("encoder.word_filters", self.embed(ids.clamp(min=0)), ids >= 0)
        sentences = functional.layer_norm(sentences, sentences.shape[-1:])
        features = self.norm("encoder.norm", self.convolve("encoder.sentence_filters", sentences, (ids >= 0).any(2)))

        lower = self.gaussian(self.linear("latent.posteriors.0", features))
        upper = self.gaussian(self.mlp("latent.posteriors.1", features))
        noise = torch.randn_like(torch.stack([lower.mean, upper.mean], dim=1))
        code, top = lower.mean + lower.stddev * noise[:, 0], upper.mean + upper.stddev * noise[:, 1]
        priors = (self.gaussian(self.mlp("latent.priors.0", top)), torch.distributions.Normal(top.new_zeros(()), 1))
        kls = [torch.distributions.kl_divergence(*pair).sum(1) for pair in zip((lower, upper), priors, strict=True)]

        ids, wanted = self.cube(read, read, shift=0), self.cube(read, targets, shift=0)
        plans = self.lstm(
            code[:, None].expand(-1, ids.shape[1], -1),
            self.linear("decoder.planner.first", code).relu(),
            *(
                weights[f"decoder.planner.{name}"]
                for name in ("from_latent.weight", "recurrent.weight", "from_latent.bias")
            ),
        ).flatten(0, 1)
        words = self.embed(ids.clamp(min=0)).flatten(0, 1)
        h = self.lstm(
            torch.cat([plans[:, None].expand(-1, ids.shape[2], -1), words], dim=2),
            self.linear("decoder.first", plans).tanh(),
            torch.cat([weights["decoder.from_plan.weight"], weights["decoder.from_token.weight"]], dim=1),
            weights["decoder.recurrent.weight"],
            weights["decoder.from_plan.bias"],
        )
        hidden = self.norm(
            "decoder.norm", self.linear("decoder.project", h) + self.linear("decoder.skip", plans)[:, None]
        )
        logits = functional.linear(hidden, weights["embed_tokens.weight"], weights["lm_head.bias"])
        reconstruction = functional.cross_entropy(logits.flatten(0, 1), wanted.flatten(), reduction="sum")

        bag = (self.linear("bag_of_words.output", code) + 20 * weights["bag_of_words.output.bias"]).log_softmax(1)
        bag_loss = -(bag.gather(1, wanted.flatten(1).clamp(min=0)) * (wanted.flatten(1) >= 0)).sum()
        kl = sum(layer.clamp(min=config.free_bits).sum() for layer in kls)
        return (reconstruction + config.kl_weight * kl + config.bow_weight * bag_loss) / len(texts)
