"""What matters on a GPU. These tests check it without one, and tests/on_device with one."""

import pytest
import torch
from torch.overrides import TorchFunctionMode

from hf_mlvae_artree.modeling.mlvae.word_lstm import DecoderState
from hf_mlvae_artree.modeling.ops.lstm import packed_lstm

WAITING = {"item", "tolist", "nonzero", "unique", "bincount", "__bool__", "__int__", "__float__", "__index__", "cpu"}


class CountWaits(TorchFunctionMode):
    """Counts the calls that would make the host wait for a device."""

    count = 0

    def __torch_function__(self, function, types, args=(), kwargs=None):
        self.count += getattr(function, "__name__", "") in WAITING
        return function(*args, **kwargs or {})


@pytest.fixture(params=["evidence", "reinforce-macro", "gumbel", "ml-vae-d"])
def model(request, make_artree, make_mlvae):
    if request.param == "ml-vae-d":
        return make_mlvae(hidden_size=256, prefix_rate=0).train()
    return make_artree(whole_words=False, vocab_size=330, hidden_size=256, tree_policy=request.param).train()


def loss_of(model, ids):
    return model(ids, labels=ids if model.config.model_type == "mlvae" else ids[:, 0] % 2).loss


def test_waits_do_not_grow_with_the_nodes_or_tokens(model):
    counts = []
    for shape in ((2, 8), (16, 80)):
        with CountWaits() as waits:
            loss_of(model, torch.randint(3, 30, shape))
        counts.append(waits.count)
    assert 0 < counts[0] == counts[1]


def test_a_decoding_step_reads_nothing_from_the_device(make_mlvae):
    model = make_mlvae().to("meta")  # which has no values to read
    state = model.decoder.start(torch.zeros(2, 4, device="meta"))
    assert model(torch.ones(2, 1, dtype=torch.long, device="meta"), state=state).logits.shape == (2, 1, 330)


def test_the_update_for_devices_equals_the_one_for_cpus(make_mlvae):
    class OffCpu(torch.Tensor):
        is_cpu = False

    decoder, where = make_mlvae().decoder, torch.tensor([True, False, True])
    with torch.no_grad():
        state = decoder.start(torch.randn(3, 4))
        results = [state.update(mask, decoder.next_sentence) for mask in (where, where.as_subclass(OffCpu))]
    torch.testing.assert_close(results[0], DecoderState(*(part.as_subclass(torch.Tensor) for part in results[1])))


def test_the_lstm_is_right_on_a_device_that_loses_products_added_to_a_slice():
    class OldMps(torch.Tensor):
        is_mps = True

        def baddbmm_(self, *factors):
            return super().baddbmm_(*factors) if self.is_contiguous() else self

    gates, weight, results = torch.randn(2, 5, 12), torch.randn(2, 12, 3), []
    for kind in (torch.Tensor, OldMps):
        results.append(packed_lstm(gates.as_subclass(kind), weight, [2, 2, 1])[0])
    assert isinstance(results[1], OldMps)
    torch.testing.assert_close(results[0], results[1].as_subclass(torch.Tensor))


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_half_precision_is_close_to_full(model, dtype):
    ids, results = torch.randint(3, 30, (5, 9)), []
    for enabled in (False, True):
        torch.manual_seed(1)
        with torch.autocast("cpu", dtype, enabled=enabled):
            loss = loss_of(model, ids)
        results.append(torch.cat([part.flatten() for part in torch.autograd.grad(loss, model.parameters())]))
    assert torch.cosine_similarity(*results, dim=0) > 0.95
    assert loss_of(model.to(dtype).eval(), ids).isfinite()
