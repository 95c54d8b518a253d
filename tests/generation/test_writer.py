"""A writer, with tiny language models in its place. They know no English, so what they say comes from the ml-VAE."""

import copy

import pytest
import torch
from tokenizers import Regex, Tokenizer
from tokenizers.decoders import Fuse
from tokenizers.models import WordLevel
from tokenizers.pre_tokenizers import Split
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForMaskedLM, PreTrainedTokenizerFast, pipeline

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.generation.writing.context_gain import gain_on_own_texts, reliability
from hf_mlvae_artree.generation.writing.follower import Follower
from hf_mlvae_artree.generation.writing.writer import Continuation, Writer
from tests.pretrained_models import SIZES, save_decoder, save_encoder, trained

TOPICS = [
    "Dwarf galaxies form stars in the halos of massive galaxies.",
    "Large language models fail on long documents.",
]


@pytest.fixture(scope="module")
def folder(rows, tmp_path_factory):
    return save_decoder("gpt2", [row["text"] for row in rows], tmp_path_factory.mktemp("gpt2"))


@pytest.fixture(scope="module")
def space(labelled_writer, folder):
    return LatentSpace.from_pretrained(labelled_writer, "cpu", writer=folder)


@pytest.fixture(scope="module")
def plain_words():
    """A writer with whole words for tokens, which finds each about as likely as any other."""
    starter = LatentSpace.from_pretrained("abstracts-outlined", "cpu")
    words = [word for word in starter.tokenizer.batch_decode([[n] for n in range(4000)]) if word[:1] == " "]
    vocabulary = dict.fromkeys(["<unk>", "</s>", ".", "a", *filter(lambda word: word[1:].isalpha(), words)])
    backend = Tokenizer(WordLevel({word: index for index, word in enumerate(vocabulary)}, "<unk>"))
    backend.pre_tokenizer, backend.decoder = Split(Regex(r" ?\w+|\S"), "isolated"), Fuse()
    tokenizer = PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>", unk_token="<unk>")
    return tiny("llama", tokenizer)


def tiny(family, tokenizer, **settings):
    torch.manual_seed(0)
    ids = {"vocab_size": len(tokenizer) + 5, "eos_token_id": tokenizer.eos_token_id, "bos_token_id": None}
    config = AutoConfig.for_model(family, **SIZES | ids | settings)
    return Writer(AutoModelForCausalLM.from_config(config).eval(), tokenizer)


def count(space, text):
    return space.tokenizer(text)["input_ids"].count(3)


def test_a_seed_gives_the_same_text_in_any_batch_with_the_sentences_asked_for(space):
    texts = space.sample(3, sentences=2, seed=[4, 5, 6])
    assert [count(space, text) for text in texts] == [2, 2, 2]
    assert len(set(texts)) == 3
    assert space.sample(1, sentences=2, seed=[5]) == texts[1:2]


def test_a_prompt_and_kept_sentences_stay_as_they_are(space):
    (text,) = space.sample(prompt="Hm. The qzx", sentences=2, seed=0)
    assert (text[:11], count(space, text)) == ("Hm. The qzx", 2)
    rewritten = space.rewrite("One. Two. Three.", keep=[0, -1])
    assert (rewritten[:5], rewritten[-7:], count(space, rewritten)) == ("One. ", " Three.", 3)


def test_text_is_passed_on_as_it_is_written(space):
    pieces = []
    live = LatentSpace(space.model, space.tokenizer, writer=space.writer, on_text=pieces.append)
    texts = live.sample(3, sentences=1, seed=0)
    assert "".join(pieces).splitlines() == texts
    assert len(pieces) > 6


def test_the_code_decides_the_topic_and_each_row_its_sentence(plain_words):
    space = LatentSpace.from_pretrained("abstracts", "cpu", writer=plain_words)
    sky, words = space.decode(space.encode(TOPICS), sentences=2)
    assert [("galax" in text, "document" in text) for text in (sky, words)] == [(True, False), (False, True)]

    space = LatentSpace.from_pretrained("abstracts-outlined", "cpu", writer=plain_words)
    outline = space.outline(" ".join(TOPICS))
    forward, empty, backward = (
        text.lower().split(". ") for text in space.write([outline, outline[:0], outline.flip(0)])
    )
    assert [["galax" in sentence for sentence in text] for text in (forward, backward)] == [
        [True, False],
        [False, True],
    ]
    assert empty == [""]


@pytest.mark.parametrize("settings", [{"do_sample": True}, {"do_sample": False, "num_beams": 2}])
def test_the_processor_steers_the_stock_pipeline_and_can_be_used_again(plain_words, settings):
    space = LatentSpace.from_pretrained("abstracts", "cpu")
    steering = space.logits_processor(space.encode(TOPICS[0]), plain_words.tokenizer, sentences=2)
    write = pipeline("text-generation", plain_words.model, tokenizer=plain_words.tokenizer, device="cpu")
    for prompt in (" We study", " The mass of"):
        (result,) = write(prompt, logits_processor=[steering], max_new_tokens=200, **settings)
        assert count(space, result["generated_text"]) == 2
        assert "galax" in result["generated_text"] or "star" in result["generated_text"]


def test_the_processor_gives_each_prompt_its_own_code_and_a_distribution(space):
    codes, tokenizer = space.model.model.sample_prior(2), space.writer.tokenizer
    same = tokenizer.encode("The parcel")
    ids = torch.tensor([[50, *same]] * 2 + [[51, *same]] * 2)  # two samples of each of two prompts
    logits = torch.randn(1, len(tokenizer)).expand(4, -1)
    scores = space.logits_processor(codes, tokenizer)(ids, logits)
    torch.testing.assert_close(scores.exp().sum(1), torch.ones(4))
    torch.testing.assert_close(scores[2:], space.logits_processor(codes[1], tokenizer)(ids[2:], logits[2:]))
    assert not torch.allclose(scores[2:], space.logits_processor(codes[0], tokenizer)(ids[2:], logits[2:]))


@pytest.mark.parametrize("samples", [1, 2])
def test_a_pipeline_that_runs_one_prompt_at_a_time_is_told_to_batch_them(space, samples):
    steering = space.logits_processor(space.model.model.sample_prior(2), space.writer.tokenizer)
    write = pipeline("text-generation", space.writer.model, tokenizer=space.writer.tokenizer, device="cpu")
    with pytest.raises(ValueError, match="batch_size=2"):
        write(["The", "Our"], logits_processor=[steering], max_new_tokens=2, num_return_sequences=samples)


def test_the_processor_ends_no_text_before_min_new_tokens_and_then_after_a_whole_sentence(space):
    model, tokenizer = space.writer
    steering = space.logits_processor(space.encode("The driver was kind."), tokenizer, sentences=1)
    prompt = torch.tensor([tokenizer.encode("Yesterday the driver was kind.")])
    settings = {"logits_processor": [steering], "max_new_tokens": 200, "do_sample": False}
    short, long = (model.generate(prompt, min_new_tokens=least, **settings)[0, prompt.shape[1] :] for least in (0, 5))
    assert len(short) < 5 < len(long) < 200
    assert space.tokenizer(tokenizer.decode(long, skip_special_tokens=True))["input_ids"][-2] == 3  # a sentence's end


@pytest.mark.parametrize("template", ["[INST] {} [/INST]", "User: {}</s>Reply:", "{}</s>", "User: {}\nReply:"])
def test_a_chat_template_is_no_part_of_the_paragraph(space, template):
    tokenizer = copy.deepcopy(space.writer.tokenizer)
    template = template.replace("</s>", tokenizer.eos_token)
    tokenizer.chat_template = template.format("{{ messages[0].content }}")
    code, logits = space.model.model.sample_prior(1), torch.randn(1, len(tokenizer))
    chat, bare = (
        space.logits_processor(code, tokenizer, sentences=1)(torch.tensor([tokenizer.encode(prompt)]), logits)
        for prompt in (template.format("Write. Be brief.") + " The parcel", " The parcel")
    )
    torch.testing.assert_close(chat, bare)


@pytest.mark.parametrize(
    "family, settings",
    [("rwkv", {"num_hidden_layers": 2}), ("recurrent_gemma", {"num_hidden_layers": 3, "num_key_value_heads": 1})],
)
def test_a_writer_is_refused_if_stepping_differs_from_its_own_forward(space, family, settings):
    with pytest.raises(ValueError, match="its own forward"):
        LatentSpace(space.model, space.tokenizer, writer=tiny(family, space.writer.tokenizer, **settings))


def test_a_decoder_that_has_learned_nothing_leaves_the_words_to_the_writer(space, make_mlvae, tokenizer, rows):
    weak = LatentSpace(make_mlvae(bow_weight=0), tokenizer)
    assert reliability(gain_on_own_texts(weak._decoder)) == 0
    weak.calibrate([row["text"] for row in rows[:20]])
    assert weak.model.config.context_gain < 0.05
    assert reliability(space.model.config.context_gain) == reliability(gain_on_own_texts(space._decoder)) == 1

    other = space.writer.tokenizer
    ids, logits = torch.tensor([other.encode("The parcel")]), torch.randn(1, len(other))
    words = [other.encode(word)[0] for word in (" the", " was", " depot")]
    logits[:, words] += 3

    def shifts(own):
        scores = own.logits_processor(own.model.model.sample_prior(1), other)(ids, logits)
        return (scores - logits)[0, words]

    assert shifts(weak).std() < 1e-4 < 0.1 < shifts(space).std()


@torch.no_grad()
def test_the_likeliest_ending_has_the_lowest_loss_when_read_alone(space, rows):
    model, tokenizer = space.writer
    prompt, start = "Text\n", [] if tokenizer.bos_token_id is None else [tokenizer.bos_token_id]

    def loss(ending):
        ids = torch.tensor([start + tokenizer.encode(prompt + ending, add_special_tokens=False)])
        labels = ids.clone()
        labels[:, : len(start + tokenizer.encode(prompt, add_special_tokens=False))] = -100
        return model(ids, labels=labels).loss

    for first in range(0, 30, 3):
        endings = [" ".join(row["text"].split()[: 1 + at]) for at, row in enumerate(rows[first : first + 3])]
        assert space.writer.likeliest(prompt, ["", *endings]) == min(endings, key=loss)
    assert space.writer.likeliest(prompt, ["", ""]) == ""


def test_following_texts_as_they_grow_and_swap_equals_reading_them_whole(space):
    texts, codes = ["It cost 3.5 pounds. The parcel, e.g. mine, was late!", "真的吗？好。 Oh.\tNo"], torch.randn(2, 8)
    follower = Follower(space.model, space.tokenizer, codes)
    for length in [*range(0, 55, 2), 7]:
        owners = [0, 1, 0] if length % 3 else [1, 0]
        begun = [texts[owner][:length] for owner in owners]
        found = follower(begun, owners).log_probabilities
        for text, owner, own in zip(begun, owners, found, strict=True):
            logits = space.model(**space.tokenizer([text], return_tensors="pt"), latent=codes[[owner]]).logits
            torch.testing.assert_close(own, logits[0, -1].log_softmax(0), atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", ["gpt2", "llama", "mamba"])
@torch.no_grad()
def test_a_continuation_gives_the_logits_of_each_text_alone(space, family):
    writer = tiny(family, space.writer.tokenizer)
    prompts = ["The", "Once the parcel came", "Oh no"]
    texts, rows = Continuation(writer, prompts), [[2, *writer.tokenizer.encode(prompt)] for prompt in prompts]
    for going in ([0, 1, 2], [0, 2], [0, 1], [0]):
        expected = [writer.model(torch.tensor([ids])).logits[0, -1] for ids in rows]
        torch.testing.assert_close(texts.logits(), torch.stack(expected), atol=1e-5, rtol=1e-4)
        texts.extend(torch.full((len(rows),), 50), torch.tensor(going))
        rows = [[*rows[row], 50] for row in going]


@pytest.mark.parametrize("kind", ["wordpiece", "sentencepiece"])
def test_any_tokenizer_serves_and_a_text_may_outgrow_the_writers_limit(space, rows, kind):
    backend = trained(kind, [row["text"] for row in rows])
    writer = tiny("gpt2", PreTrainedTokenizerFast(tokenizer_object=backend, eos_token="</s>"), n_positions=16)
    (text,) = LatentSpace(space.model, space.tokenizer, writer=writer).sample(sentences=3, seed=0)
    assert count(space, text) == 3


@pytest.mark.parametrize(
    "settings", [{"vae_type": "ml-lm"}, {"vae_type": "ml-vae-p"}, {"vae_type": "aae"}, {"conditional": True}], ids=str
)
def test_each_kind_of_model_writes_with_a_writer(space, make_mlvae, tokenizer, settings):
    own = LatentSpace(make_mlvae(**settings), tokenizer, writer=space.writer, repeat_ban=0)
    (text,) = own.sample(condition="A title" if "conditional" in settings else None, sentences=1, seed=0)
    assert count(own, text) == 1


def test_the_commands_print_what_python_gives(run, space, labelled_writer, folder):
    options = ["-m", labelled_writer, "--writer", folder, "--sentences=1", "--seed=1"]
    for command, expected in [
        (["generate", "-n2", "--label=praise"], space.sample(2, sentences=1, seed=1, label="praise")),
        (["interpolate", "Late.", "Kind.", "--steps=2"], space.interpolate("Late.", "Kind.", 2, 1, seed=1)),
        (["transfer", "Late.", "--attribute=praise"], space.transfer("Late.", "praise", sentences=1, seed=1)),
    ]:
        assert run("mlvae", *command, *options).stdout.splitlines() == expected


def test_a_model_that_cannot_write_is_refused(space, labelled_writer, rows, tmp_path):
    texts = [row["text"] for row in rows]
    for folder in (save_encoder("bert", texts, tmp_path / "encoder"), labelled_writer):
        with pytest.raises(ValueError, match="cannot be a writer"):
            LatentSpace(space.model, space.tokenizer, writer=folder)
    masked = save_encoder("roberta", texts, tmp_path / "masked", AutoModelForMaskedLM)
    with pytest.raises(ValueError, match="can only restyle"):
        LatentSpace(space.model, space.tokenizer, writer=masked).sample()
