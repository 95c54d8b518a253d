"""Each variant, encoder and policy learns its own part and uses it: take the part out, and the loss rises."""

import copy
import itertools

import pytest
import torch

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification
from hf_mlvae_artree.configuration.names import ENCODERS
from hf_mlvae_artree.configuration.variants import SENTENCE_ENCODERS, VARIANTS
from hf_mlvae_artree.modeling.artree.tree_encoders import POLICY_CLASSES

START, END, MARKER = 1, 2, 3
# Four topics of three sentences. A sentence's words tell its topic and its place.
TOPICS = torch.tensor([[START, 4 + t, 4 + t, MARKER, 8 + t, MARKER, 12 + t, MARKER, END] for t in range(4)] * 4)
ORDERS = torch.tensor([[START, *order, MARKER, END] for order in itertools.permutations([4, 5, 6])] * 2)


def fit(model, ids, labels, steps, rate=0.02):
    optimizer = torch.optim.Adam(model.train().parameters(), rate, fused=True)
    for _ in range(steps):
        model(ids, labels=labels).loss.backward()
        optimizer.step()
        optimizer.zero_grad()
    return model.eval().requires_grad_(False)


@pytest.fixture(scope="module")
def trained(make_mlvae):
    models = {}

    def train(ids=TOPICS, **settings):
        key = (id(ids), *settings.items())
        if key not in models:
            torch.manual_seed(0)
            sizes = {"embedding_size": 16, "hidden_size": 16, "plan_size": 16, "encoder_size": 16, "outline_size": 4}
            models[key] = fit(make_mlvae(vocab_size=16, prefix_rate=0, **sizes, **settings), ids, ids, steps=45)
        return copy.deepcopy(models[key])

    return train


def reconstruction(model, ids=TOPICS, **inputs):
    return model(ids, labels=ids, **inputs).reconstruction.mean()


@pytest.mark.parametrize("name", [name for name, kind in VARIANTS.items() if kind.latent and not kind.has_outlines])
def test_another_texts_code_raises_the_loss(trained, name):
    model = trained(vae_type=name)
    codes = model(TOPICS).latent
    assert reconstruction(model, latent=codes.roll(1, 0)) > reconstruction(model, latent=codes) + 2


@pytest.mark.parametrize("name", ["ml-lm", "ml-vae-s", "ml-vae-d"])
def test_one_plan_for_all_sentences_raises_the_loss(trained, name):
    model = trained(vae_type=name)
    before, planner = reconstruction(model), model.decoder.planner
    planner.register_forward_hook(lambda module, inputs, plans: plans[inputs[1].starts[inputs[1].owner]])
    assert reconstruction(model) > before + 2


def test_a_flat_language_model_remembers_earlier_sentences(trained):
    model = trained(vae_type="flat-lm")
    before = reconstruction(model)
    model.decoder.restarts = True
    assert reconstruction(model) > before + 2


def test_another_texts_upper_layer_raises_the_kl_of_the_lower(trained):
    model = trained(vae_type="ml-vae-d", free_bits=1.5)
    posterior, chain = model.model.posterior(TOPICS), model.model.latent
    own, other = (chain.kl(posterior, sample)[:, 0].mean() for sample in (posterior.mean, posterior.mean.roll(1, 0)))
    assert other > own + 1


def test_the_outline_carries_the_sentences_and_the_code_predicts_the_outline(trained):
    model = trained(vae_type="ml-vae-p")
    codes, rows = model(TOPICS).latent, model.read_rows(TOPICS)[0]
    outlined = rows.behind(codes)
    assert reconstruction(model, latent=outlined.roll(1, 0)) > reconstruction(model, latent=outlined) + 2
    own, other = (model(TOPICS, labels=TOPICS, latent=latent).kl.mean() for latent in (codes, codes.roll(1, 0)))
    assert other > own + 1


@pytest.mark.parametrize("name", ["aae", "arae"])
def test_an_adversary_learns_to_tell_codes_from_the_prior_until_they_meet(make_mlvae, name):
    latent = make_mlvae(vae_type=name, encoder_size=32).model.latent
    features, noise = 2 * torch.randn(32) + torch.randn(64, 32) / 2, torch.randn(500, 1, 4)

    def train(part, steps):
        optimizer = torch.optim.Adam(part.parameters(), 6e-3, fused=True)
        for _ in range(steps):
            latent.zero_grad()
            latent.penalty(latent.posterior(features).mean, None, 1.0).backward()
            optimizer.step()
        return latent.posterior(features).mean[:, 0], latent.sample_prior(noise)

    codes, drawn = train(latent.adversary, 30)
    assert (latent.adversary(codes).mean() - latent.adversary(drawn).mean()).abs() > 1
    before = (codes.mean(0) - drawn.mean(0)).norm()
    codes, drawn = train(latent, 150)
    assert (codes.mean(0) - drawn.mean(0)).norm() < before / 2


@pytest.mark.parametrize("name", SENTENCE_ENCODERS)
def test_another_texts_features_raise_the_loss(trained, name):
    """Only the order of the words tells these texts apart, which a mean cannot see. So it gets the topics."""
    ids = TOPICS if name == "mean" else ORDERS
    model = trained(ids, vae_type="ml-vae-s", sentence_encoder=name)
    before, encoder = reconstruction(model, ids), model.model.encoder
    part = encoder.mean_path if name == "mean" else encoder.sentence_filters
    part.register_forward_hook(lambda module, inputs, output: output.roll(1, 0))
    assert reconstruction(model, ids) > before + 0.2


def test_no_unit_of_the_cnn_dies(trained):
    model, seen = trained(vae_type="ml-vae-d"), []
    model.model.encoder.norm.register_forward_pre_hook(lambda module, inputs: seen.append(inputs[0]))
    model(TOPICS)
    assert (seen[0].std(0) > 0).all()


def reviews(count):
    """Two sentences of five words. One word, in any place, gives the label."""
    labels, places = torch.arange(count) % 2, torch.randint(10, (count,))
    places += places >= 5
    ids = torch.randint(6, 16, (count, 12))
    ids[:, [5, 11]] = MARKER
    return ids.scatter(1, places[:, None], 4 + labels[:, None]), labels


def classifier(**settings):
    sizes = {"embedding_size": 8, "hidden_size": 8, "scorer_size": 8, "head_size": 8, "dropout": 0, "word_dropout": 0}
    return ARTreeForSequenceClassification(ARTreeConfig(vocab_size=16, **sizes, **settings))


@pytest.mark.parametrize("name", [name for name in ENCODERS if name != "vote-tree"])
def test_an_untrained_encoder_raises_the_loss(name):
    model, (ids, labels) = classifier(encoder_type=name), reviews(32)
    untrained = {key: values.detach().clone() for key, values in model.model.encoder.named_parameters()}
    before = fit(model, ids, labels, steps=20, rate=0.03)(ids, labels=labels).loss
    model.model.encoder.load_state_dict(untrained, strict=False)
    assert before < 0.2
    assert model(ids, labels=labels).loss > before + 0.1


@pytest.mark.parametrize("name", POLICY_CLASSES)
def test_random_scores_raise_the_loss(name):
    """The BiLSTM tells each word of the others, so that any tree would do. Here the head sees the root word alone."""
    model, (ids, labels) = classifier(tree_policy=name), reviews(64)
    tree = model.model.encoder.tree
    tree.bilstm.forward = lambda vectors, segments: (vectors, vectors)
    tree.cell.forward = lambda h, c, trees: h[(trees.parent < 0).nonzero()[:, 0] % len(h)]
    before = fit(model, ids, labels, steps=60, rate=0.03)(ids, labels=labels).loss
    tree.policy.score = lambda vectors, *_: torch.randn(len(vectors))
    assert before < 0.2
    assert model(ids, labels=labels).loss > before + 0.3
