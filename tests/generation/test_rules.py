"""Each decoding rule, through each way to write."""

import re

import pytest
import torch
from transformers import GenerationConfig, pipeline

from hf_mlvae_artree import LatentSpace, starter
from hf_mlvae_artree.metrics.ngrams import ngrams

MARKER = 3


@pytest.fixture(scope="module")
def space():
    return LatentSpace.from_pretrained(starter("abstracts"), "cpu")


@pytest.fixture
def looping(make_mlvae):
    """It likes the start token best, then 50, then 51, and so on."""
    model = make_mlvae()
    with torch.no_grad():
        model.lm_head.bias[[1, *range(50, 80)]] = torch.arange(31, 0, -1) * 100.0
    return model


def test_a_seed_gives_the_text_that_it_always_has(make_mlvae, tokenizer):
    """The logits are all equal, so the noise alone chooses."""
    model = make_mlvae()
    for weights in model.lm_head.parameters():
        torch.nn.init.zeros_(weights)
    (text,) = LatentSpace(model, tokenizer, top_k=0).decode(torch.zeros(4), sentences=1, seed=3)
    assert text[:20] == "3\ufffd /\ufffdS\ufffd\x1a.\ufffd\ufffd \ufffd/,\ufffdor d"


@pytest.mark.parametrize("rules", [{}, {"topic_pull": 2.0}, {"repeat_ban": 2}])
def test_greedy_texts_are_the_same_from_generate_and_from_a_space(space, texts, rules):
    model, codes, rules = space.model, space.encode(texts[::3]), {"repeat_ban": 3, "paragraph_ban": 4} | rules
    expected = LatentSpace(model, space.tokenizer, temperature=0, **rules).decode(codes, sentences=2)
    settings = {"latent": codes, "do_sample": False, "sentences": 2, "well_formed": True} | rules
    quick, stock = model.generate(**settings), model.generate(**settings, return_dict_in_generate=True).sequences
    assert torch.equal(quick, stock)
    assert [text.strip() for text in space.tokenizer.batch_decode(quick, skip_special_tokens=True)] == expected


def test_temperature_0_is_greedy_unless_a_ban_is_asked_for(looping, tokenizer):
    def written(**settings):
        return LatentSpace(looping, tokenizer, **settings).decode(torch.zeros(4))[0]

    assert written(temperature=0) == tokenizer.decode([50] * 159)
    banned = tokenizer.decode([50, 50, 50, 51, 50, 50, 52])
    assert written(temperature=0, repeat_ban=3).startswith(banned)
    assert written(temperature=0.01).startswith(banned)


def test_generate_follows_no_rule_unless_it_is_set_or_configured(looping):
    def written(*arguments, **settings):
        return looping.generate(*arguments, **settings)[0, -4:].tolist()

    settings = {"do_sample": False, "max_new_tokens": 4}
    assert written(**settings) == [1, 1, 1, 1]
    assert written(**settings, well_formed=True) == [50, 50, 50, 50]
    assert written(None, GenerationConfig(**settings, well_formed=True, repeat_ban=1)) == [50, 51, 52, 53]
    # The ban sees the prompt's last sentence alone, and past its end token.
    prompt = torch.tensor([[0, 1, 50, MARKER, 51, 2]])
    assert written(prompt, **settings, well_formed=True, repeat_ban=1) == [50, 52, 53, 54]


def test_beams_follow_the_rules_of_their_own_code(space, texts):
    settings = {"num_beams": 2, "do_sample": False, "topic_pull": 3.0, "max_new_tokens": 8}
    codes = space.encode(texts[::3])
    together = space.model.generate(latent=codes, **settings)
    assert together.tolist() == [space.model.generate(latent=code, **settings)[0].tolist() for code in codes]
    assert not torch.equal(together, space.model.generate(latent=codes, **settings | {"topic_pull": 0}))


@pytest.mark.parametrize("settings", [{}, {"do_sample": False}])
def test_the_stock_pipeline_does_not_loop(labelled_writer, settings):
    for model, prompt in ((starter("abstracts"), "We study dark matter (DM)"), (str(labelled_writer), "Once")):
        write = pipeline("text-generation", model)
        assert write.model.generation_config.repeat_ban == 3
        (result,) = write(prompt, max_new_tokens=80, sentences=3, **settings)
        runs = [run for run in ngrams(write.tokenizer.encode(result["generated_text"]), 5) if MARKER not in run]
        assert len(set(runs)) == len(runs) > 5


def test_a_prompt_and_the_pipeline_take_a_sentence_count(run, space):
    printed = run("mlvae", "generate", "--prompt", "Stars shine. We", "--sentences", 3, "-n", 2, "--seed", 0).stdout
    (piped,) = pipeline("text-generation", space.model, tokenizer=space.tokenizer)("Stars shine. We", sentences=3)
    texts = [*printed.splitlines(), piped["generated_text"]]
    assert [space.tokenizer(text)["input_ids"].count(MARKER) for text in texts] == [3, 3, 3]


@pytest.mark.parametrize("stop", [" the", ". "])
def test_stop_strings_end_a_text(space, stop):
    def written(**settings):
        ids = space.model.generate(latent=torch.ones(32), do_sample=False, repeat_ban=3, sentences=2, **settings)
        return space.tokenizer.decode(ids[0], skip_special_tokens=True)

    whole, stopped = written(), written(stop_strings=stop, tokenizer=space.tokenizer)
    assert whole.startswith(stopped)
    # The space after a sentence belongs to its end marker, which decodes to nothing.
    assert whole.index(stop) + len(stop.rstrip()) <= len(stopped) < whole.index(stop) + 20 < len(whole)


@pytest.mark.parametrize(
    "settings", [{"temperature": float("nan")}, {"topic_pull": float("inf")}, {"repeat_ban": -1}, {"repeat_ban": 1.5}]
)
def test_a_bad_setting_is_named(space, settings):
    with pytest.raises(ValueError, match=f"{next(iter(settings))} is"):
        LatentSpace(space.model, space.tokenizer, **settings)


def test_known_words_writes_only_words_of_the_training_texts(labelled_writer, rows):
    def unknown(**rules):
        space = LatentSpace.from_pretrained(labelled_writer, temperature=3, top_k=0, **rules)
        return set(re.findall(r"[^\W\d_]+", " ".join(space.sample(8, sentences=2, seed=0)))) - known

    known = set(re.findall(r"\w+", " ".join(row["text"] for row in rows)))
    assert not unknown()
    assert unknown(known_words=False)


def test_paragraph_ban_stops_runs_that_an_earlier_sentence_has(labelled_writer):
    def repeats(size):
        space = LatentSpace.from_pretrained(labelled_writer, paragraph_ban=size)
        texts = space.sample(16, sentences=6, seed=0, label="praise")
        runs = [[run for sentence in text.split(".") for run in ngrams(sentence.split(), 4)] for text in texts]
        return sum(len(own) - len(set(own)) for own in runs)

    assert repeats(3) == 0 < repeats(0)
