import pytest
import torch
from transformers import AutoConfig, AutoModel, AutoModelForSequenceClassification

from hf_mlvae_artree import ARTreeConfig
from hf_mlvae_artree.configuration.names import ENCODERS, FORMAT_VERSION, POLICIES

SETUPS = [{"encoder_type": name} for name in ENCODERS] + [
    {"encoder_type": encoder, "tree_policy": policy}
    for encoder in ("ar-tree", "ar-forest")
    for policy in list(POLICIES)[1:]
]
TASKS = [
    ({"num_labels": 3, "class_weights": [1, 2, 0.5], "head_batch_norm": True}, torch.tensor([0, 2, 1, 1])),
    ({"num_labels": 1}, torch.tensor([0.5, -1.0, 2.0, 0.0])),
    ({"num_labels": 3, "sentence_pairs": True}, torch.tensor([[1.0, 0, 1], [0, 0, 0], [1, 1, 0], [0, 1, 1]])),
]


@pytest.mark.parametrize("side", ["left", "right"])
@pytest.mark.parametrize(
    "encoder, pairs",
    [(name, pairs) for name in ENCODERS for pairs in (False, True) if not (pairs and name == "vote-tree")],
)
def test_outputs_depend_on_neither_the_batch_nor_the_padding(make_artree, tokenizer, texts, encoder, pairs, side):
    model = make_artree(encoder_type=encoder, sentence_pairs=pairs).double()
    inputs = list(zip(texts, texts[::-1], strict=True)) if pairs else texts
    together = model(**tokenizer(inputs, padding=True, padding_side=side, return_tensors="pt"), output_tree=True)
    for row, text in enumerate(inputs):
        alone = model(**tokenizer([text], return_tensors="pt"), output_tree=True)
        torch.testing.assert_close(alone.logits[0], together.logits[row])
        assert alone.parents[0].tolist() == [parent for parent in together.parents[row].tolist() if parent != -2]
        trees = sum(map(bool, text if pairs else [text])) + 2 * (encoder == "vote-tree" and row == 0)
        assert (alone.parents == -1).sum() == trees  # a vote-tree has one for each sentence


@pytest.mark.parametrize("settings, labels", TASKS)
@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: "/".join(setup.values()))
def test_every_parameter_gets_a_gradient(make_artree, tokenizer, texts, setup, settings, labels):
    if setup["encoder_type"] == "vote-tree":
        settings = {name: value for name, value in settings.items() if name != "sentence_pairs"}
    model = make_artree(**setup, **settings).train()
    texts = [*texts[:3], "Yes. No, not so. The depot was kind. Maybe. It rained! Why? Nobody rang. Once again. So."]
    inputs = tokenizer(texts, texts[::-1] if "sentence_pairs" in settings else None, padding=True, return_tensors="pt")
    with torch.autocast("cpu", torch.bfloat16):
        model(**inputs, labels=labels).loss.backward()
    for name, parameter in model.named_parameters():
        assert parameter.grad.isfinite().all(), name
        assert parameter.grad.any() or name.endswith("scorer.2.bias"), name  # a softmax ignores a common shift


@pytest.mark.parametrize("setup", SETUPS, ids=lambda setup: "/".join(setup.values()))
def test_a_batch_of_empty_texts_trains(make_artree, tokenizer, setup):
    model = make_artree(**setup, head_batch_norm=True).train()
    loss = model(**tokenizer([""], return_tensors="pt"), labels=torch.tensor([1])).loss
    loss.backward()
    assert loss.isfinite()


@pytest.mark.parametrize("encoder", ENCODERS)
def test_saved_models_open_with_the_same_outputs(make_artree, tokenizer, texts, tmp_path, encoder):
    model, inputs = make_artree(encoder_type=encoder), tokenizer(texts, padding=True, return_tensors="pt")
    model.train()(**inputs)  # tfidf-tree counts documents
    model.eval().save_pretrained(tmp_path)
    loaded = AutoModelForSequenceClassification.from_pretrained(tmp_path)
    torch.testing.assert_close(loaded(**inputs).logits, model(**inputs).logits)
    bare = AutoModel.from_pretrained(tmp_path)(**inputs)
    torch.testing.assert_close(bare.pooler_output, model.model(**inputs).pooler_output)
    assert torch.equal(bare.last_hidden_state[:, 0], bare.pooler_output)


def test_whole_words_survive_from_config(make_artree, tokenizer, tmp_path):
    make_artree().config.save_pretrained(tmp_path)
    model = AutoModel.from_config(AutoConfig.from_pretrained(tmp_path))
    inputs = tokenizer(["Unquestionably naïve, is it not?"], return_tensors="pt")
    assert inputs["input_ids"].shape[1] > 15
    assert model(**inputs, output_tree=True).parents.shape == (1, 7)


def test_word_ids_override_the_table(make_artree):
    output = make_artree()(
        torch.tensor([[1, 50, 60, 70, 80, 2]]), word_ids=torch.tensor([[-1, 4, 4, -1, 7, -1]]), output_tree=True
    )
    assert output.word_ids.tolist() == [[-1, 0, 0, -1, 1, -1]]


def test_a_forest_links_sentences_only_through_their_roots(make_artree, tokenizer):
    inputs = tokenizer(["One two three. Four five. Six seven eight."], return_tensors="pt")
    parents = make_artree(encoder_type="ar-forest")(**inputs, output_tree=True).parents[0].tolist()
    sentence = [0] * 4 + [1] * 3 + [2] * 4
    roots = [word for word, parent in enumerate(parents) if parent < 0 or sentence[parent] != sentence[word]]
    assert [sentence[word] for word in roots] == [0, 1, 2]
    assert {parents[word] for word in roots} <= {-1, *roots}


def test_tfidf_puts_the_rare_word_at_the_root(make_artree):
    model = make_artree(whole_words=False, encoder_type="tfidf-tree")
    model.train()(torch.tensor([[10, 11, 12], [10, 11, 13], [10, 14, 13]]))
    assert model.eval()(torch.tensor([[10, 12, 11]]), output_tree=True).parents.tolist() == [[1, -1, 1]]


@pytest.mark.parametrize("encoder", ["ar-tree", "ar-forest"])
def test_short_phrases_that_agree_on_a_word_raise_its_score(make_artree, tmp_path, encoder):
    model = make_artree(whole_words=False, encoder_type=encoder, tree_policy="phrase-evidence")
    ids = torch.tensor([[10, 11, 12, 13, 14]])
    before = model(ids, output_tree=True).importance
    # 10 and 11 have one label each, 12 has both, and 13 and 14 stand in long texts alone.
    rows = [[10], [11], [12], [12], [13, *range(20, 39)], [14, *range(20, 39)]]
    batch = torch.nn.utils.rnn.pad_sequence(list(map(torch.tensor, rows)), batch_first=True)
    model.train()(batch, labels=torch.tensor([0, 1, 0, 1, 0, 1]))
    model.eval()(batch, labels=torch.zeros(6, dtype=torch.long))  # which must not be counted
    model.save_pretrained(tmp_path)
    after = AutoModelForSequenceClassification.from_pretrained(tmp_path)(ids, output_tree=True).importance
    torch.testing.assert_close(after / before, torch.tensor([[6.0, 6, 1, 1, 1]]), atol=1e-3, rtol=0)


def test_phrase_counts_stay_within_float16(make_artree):
    model = make_artree(whole_words=False, tree_policy="phrase-evidence").train()
    model(torch.full((70_000, 1), 10), labels=(torch.arange(70_000) % 4 == 0).long())
    assert model.half().model.encoder.tree.policy.label_counts[10].tolist() == [750, 250]


def test_gumbel_tree_equals_merging_one_pair_at_a_time(make_artree):
    model, ids = make_artree(whole_words=False, encoder_type="gumbel-tree").double().model, torch.arange(10, 17)[None]
    encoder, leaves = model.encoder, []
    with encoder.bilstm.register_forward_hook(lambda module, inputs, states: leaves.extend(zip(*states, strict=True))):
        found = model(ids).pooler_output[0]

    def merge(left, right):
        enter, keep_left, keep_right, new, leave = encoder.compose(torch.cat([left[0], right[0]])[None])[0].chunk(5)
        c = keep_left.sigmoid() * left[1] + keep_right.sigmoid() * right[1] + enter.sigmoid() * new.tanh()
        return leave.sigmoid() * c.tanh(), c

    while len(leaves) > 1:
        merged = [merge(leaves[at], leaves[at + 1]) for at in range(len(leaves) - 1)]
        best = max(range(len(merged)), key=lambda at: encoder.query.weight[0] @ merged[at][0])
        leaves[best : best + 2] = [merged[best]]
    torch.testing.assert_close(found, leaves[0][0])


def test_class_weights_scale_each_example(make_artree, tokenizer, texts):
    labels = torch.tensor([0, 1, 1, 0])
    output = make_artree(class_weights=[1, 3])(**tokenizer(texts, padding=True, return_tensors="pt"), labels=labels)
    each = torch.nn.functional.cross_entropy(output.logits, labels, reduction="none")
    torch.testing.assert_close(output.loss, (each * torch.tensor([1, 3, 3, 1])).mean())


@pytest.mark.parametrize(
    "settings, message",
    [
        ({"encoder_type": "tree"}, "must be one of ar-tree"),
        ({"hidden_size": 7}, "must be even"),
        ({"dropout": 1}, "below 1"),
        ({"class_weights": [1.0]}, "1 weights for 2 labels"),
        ({"format_version": FORMAT_VERSION + 1}, "upgrade the package"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(Exception, match=message):
        ARTreeConfig(**settings)
