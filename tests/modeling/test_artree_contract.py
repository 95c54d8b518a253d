"""AR-Tree under the tools that people bring to any transformers model."""

import copy

import pytest
import torch
from captum.attr import IntegratedGradients, LayerIntegratedGradients
from peft import LoraConfig, PeftModel, get_peft_model
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from hf_mlvae_artree import ARTreeConfig, ARTreeForSequenceClassification
from hf_mlvae_artree.configuration.names import ENCODERS, POLICIES
from hf_mlvae_artree.modeling.artree.baselines.gumbel_tree import MAX_WORDS_WITH_GRADIENTS
from tests import pretrained_models
from tests.modeling.replicas import in_parallel

LABELS = torch.tensor([0, 1, 1, 0])
SETUPS = {name: {"encoder_type": name} for name in ENCODERS}
SETUPS |= {name: {"tree_policy": name} for name in list(POLICIES)[1:]} | {"backbone": {}}


@pytest.fixture
def make(make_artree, tokenizer):
    def make(name, **settings):
        if name == "backbone":
            sizes = pretrained_models.SIZES | {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
            settings["backbone_config"] = AutoConfig.for_model("bert", vocab_size=len(tokenizer), **sizes)
        return make_artree(**SETUPS[name], **settings)

    return make


@pytest.fixture
def inputs(tokenizer, texts):
    return dict(tokenizer(texts, padding=True, return_tensors="pt"))


def gradients(model, **inputs):
    torch.manual_seed(1)
    model.zero_grad()
    loss = model(**inputs).loss
    loss.backward()
    return loss, {name: values.grad for name, values in model.named_parameters() if values.grad is not None}


@pytest.mark.parametrize("name", SETUPS)
def test_every_lora_adapter_acts_as_its_merged_weight_does(make, inputs, name):
    settings = LoraConfig(target_modules="all-linear", init_lora_weights=False, r=2)
    model = get_peft_model(make(name).double(), settings, autocast_adapter_dtype=False).eval()
    adapted = model(**inputs, output_tree=True)
    merged = model.merge_and_unload()(**inputs, output_tree=True)
    torch.testing.assert_close((adapted.logits, adapted.importance), (merged.logits, merged.importance))


@pytest.mark.parametrize("targets", ["all-linear", ["from_left"]])
@pytest.mark.parametrize("name", ["ar-tree", "phrase-evidence", "backbone"])
def test_a_saved_adapter_holds_all_that_depends_on_the_labels(make, inputs, tmp_path, name, targets):
    make(name).save_pretrained(tmp_path / "base")

    def with_new_labels():
        folder = tmp_path / "base"
        return AutoModelForSequenceClassification.from_pretrained(folder, num_labels=3, ignore_mismatched_sizes=True)

    model = get_peft_model(with_new_labels(), LoraConfig(task_type="SEQ_CLS", target_modules=targets, r=2)).train()
    _, found = gradients(model, **inputs, labels=LABELS)
    assert any("head" in name for name in found)
    assert any(values.any() for name, values in found.items() if "from_left.lora_B" in name)
    torch.optim.SGD(model.parameters(), 0.5).step()
    model.eval().save_pretrained(tmp_path / "adapter")
    loaded = PeftModel.from_pretrained(with_new_labels(), tmp_path / "adapter")
    expected = model(**inputs, output_tree=True)
    for other in (lambda: loaded, loaded.merge_and_unload):
        output = other()(**inputs, output_tree=True)
        torch.testing.assert_close((output.logits, output.importance), (expected.logits, expected.importance))


@pytest.mark.parametrize("name", [*ENCODERS, "backbone"])
def test_embeddings_give_what_their_ids_give(make, inputs, name):
    model, ids = make(name), inputs["input_ids"]
    expected, embeddings = model(**inputs).logits, model.get_input_embeddings()(ids)
    torch.testing.assert_close(model(inputs_embeds=embeddings, attention_mask=ids != 0).logits, expected)
    torch.testing.assert_close(model(ids, inputs_embeds=embeddings).logits, expected)
    assert not torch.allclose(model(ids, inputs_embeds=embeddings.flip(2)).logits, expected, atol=1e-5)
    with pytest.raises(ValueError, match="inputs_embeds has shape"):
        model(ids[:, 1:], inputs_embeds=embeddings)


@pytest.mark.parametrize("name", ["tfidf-tree", "backbone"])
def test_integrated_gradients_add_up_to_the_change_in_the_logit(make, inputs, name):
    model = make(name, **{"encoder_type": "bilstm"} if name == "backbone" else {}).double()
    ids = inputs["input_ids"][[0, 3]]
    table, blank = model.get_input_embeddings(), torch.full_like(ids, 50)
    by_input = IntegratedGradients(lambda embeddings, ids: model(ids, inputs_embeds=embeddings).logits)
    shares = by_input.attribute(table(ids), table(blank), 1, additional_forward_args=ids, n_steps=600)
    change = model(ids).logits[:, 1] - model(ids, inputs_embeds=table(blank)).logits[:, 1]
    torch.testing.assert_close(shares.sum((1, 2)), change, rtol=0.05, atol=1e-5)
    by_layer = LayerIntegratedGradients(lambda ids: model(ids).logits, table)
    torch.testing.assert_close(by_layer.attribute(ids, blank, 1, n_steps=600), shares)


@pytest.mark.parametrize("name, widths", [("ar-tree", [6, 8]), ("backbone", [16, 16, 8])])
def test_hidden_states_run_from_the_embeddings_to_the_last_state(make, inputs, name, widths):
    model, ids = make(name), inputs["input_ids"]
    output = model(**inputs, output_hidden_states=True)
    assert [states.shape for states in output.hidden_states] == [(*ids.shape, width) for width in widths]
    torch.testing.assert_close(output.hidden_states[0], model.get_input_embeddings()(ids))
    torch.testing.assert_close(output.hidden_states[-1], model.model(**inputs).last_hidden_state)
    assert torch.autograd.grad(output.logits.sum(), output.hidden_states[0])[0].any()
    assert model(**inputs).hidden_states is None


@pytest.mark.parametrize("name", SETUPS)
def test_checkpointing_keeps_less_and_gives_the_same_gradients(make, inputs, name):
    plain = make(name, dropout=0.2).train()
    checkpointed, kept, results = copy.deepcopy(plain), [], []
    checkpointed.gradient_checkpointing_enable()
    for model in (plain, checkpointed):
        sizes = []
        with torch.autograd.graph.saved_tensors_hooks(lambda x, s=sizes: s.append(x.numel()) or x, lambda x: x):
            results.append(gradients(model, **inputs, labels=LABELS))
        kept.append(sum(sizes))
    torch.testing.assert_close(*results)
    assert kept[1] < kept[0] or name in ("cnn", "vote-tree")


@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("name", ["ar-tree", "phrase-evidence", "attention", "ar-forest", "self-attentive", "bilstm"])
def test_a_row_labelled_minus_100_counts_for_nothing(make, inputs, name, training):
    model = make(name).train(training)
    labels, kept = torch.tensor([1, 0, -100, 0]), [0, 1, 3]
    expected = gradients(copy.deepcopy(model), input_ids=inputs["input_ids"][kept], labels=labels[kept])
    torch.testing.assert_close(gradients(model, **inputs, labels=labels), expected)
    assert gradients(model, **inputs, labels=torch.full((4,), -100))[0] == 0


def test_one_of_several_labels_may_be_unknown(make, inputs):
    output = make("ar-tree")(**inputs, labels=torch.tensor([[1.0, -100]] * 4))
    torch.testing.assert_close(output.loss, torch.nn.functional.softplus(-output.logits[:, 0]).mean())


def test_the_config_smooths_labels(make, inputs):
    output = make("ar-tree", label_smoothing=0.2)(**inputs, labels=LABELS)
    expected = torch.nn.functional.cross_entropy(output.logits, LABELS, label_smoothing=0.2)
    torch.testing.assert_close(output.loss, expected)


@pytest.mark.parametrize("name", [*ENCODERS, "phrase-evidence", "backbone"])
def test_a_resized_model_trains_saves_and_opens(make, inputs, tmp_path, name):
    model, ids = make(name), inputs["input_ids"].clone()
    before = model(ids).logits
    model.resize_token_embeddings(340)
    torch.testing.assert_close(model(ids).logits, before)
    ids[0, 2] = 339
    model.train()(ids, labels=LABELS)
    model.eval().save_pretrained(tmp_path)
    loaded = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded(ids).logits, model(ids).logits)


@pytest.mark.parametrize("name", ["ar-tree", "ar-forest", "backbone"])
def test_data_parallel_gives_what_one_device_does(make, inputs, name):
    model = make(name).train()
    loss, expected = gradients(model, **inputs, labels=LABELS)
    model.zero_grad()
    output = in_parallel(model, **inputs, labels=LABELS, output_tree=True)
    output.loss.mean().backward()
    torch.testing.assert_close(output.loss.mean(), loss)
    torch.testing.assert_close({name: model.get_parameter(name).grad for name in expected}, expected)
    parents = model.eval()(**inputs, output_tree=True).parents
    assert torch.equal(output.parents[:, : parents.shape[1]], parents)
    assert (output.parents[:, parents.shape[1] :] == -2).all()


@pytest.mark.parametrize("family", pretrained_models.ENCODERS)
def test_a_forest_on_a_backbone_ends_sentences_at_any_closing_punctuation(tmp_path, family):
    text = "Why not? Go home!! Stay here. Fine"
    tokenizer = AutoTokenizer.from_pretrained(pretrained_models.save_encoder(family, [text, "A"], tmp_path))
    settings = {"encoder_type": "ar-forest", "backbone_config": AutoConfig.from_pretrained(tmp_path)}
    model = ARTreeForSequenceClassification(ARTreeConfig.from_tokenizer(tokenizer, **settings)).model
    ids = tokenizer([text], return_tensors="pt").input_ids
    words = model.read(model.tokens(ids, None, None, None, None, False)).words
    assert words.sentences()[0].count == 4


def test_gumbel_tree_predicts_the_same_without_gradients_and_then_at_any_length(make, inputs):
    model = make("gumbel-tree").double()
    expected, long = model(**inputs, output_tree=True), torch.full((1, MAX_WORDS_WITH_GRADIENTS + 1), 4)
    with torch.no_grad():
        torch.testing.assert_close(dict(model(**inputs, output_tree=True)), dict(expected))
        assert (model(long, output_tree=True).parents == -1).sum() == 1
    with pytest.raises(ValueError, match="513 words"):
        model(long)
