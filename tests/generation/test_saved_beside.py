"""What is saved beside the weights: none of it is private, and none outlives the weights that it was measured on."""

import pickle

import pytest
import torch
from transformers import AutoModelForCausalLM, DataCollatorForLanguageModeling, Trainer, TrainingArguments, pipeline

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.generation.training.trainer import collator

NEW = "Zebras quiz wombats."


def with_trainer(space, folder):
    arguments = TrainingArguments(
        folder, max_steps=40, learning_rate=0.03, save_strategy="no", disable_tqdm=True, use_cpu=True
    )
    stock = DataCollatorForLanguageModeling(space.tokenizer, mlm=False)
    Trainer(space.model, arguments, stock, [space.tokenizer(NEW)] * 8).train()


def with_a_loop_in_evaluation_mode(space, folder):
    ids = space.tokenizer([NEW], return_tensors="pt")["input_ids"]
    optimizer = torch.optim.Adam(space.model.parameters(), 0.02)
    for _ in range(80):
        space.model(ids, labels=ids).loss.backward()
        optimizer.step()
        optimizer.zero_grad()


@pytest.mark.parametrize("train", [with_trainer, with_a_loop_in_evaluation_mode])
def test_fine_tuning_frees_new_words_and_drops_directions_and_label_codes(labelled_writer, tmp_path, train):
    space = LatentSpace.from_pretrained(labelled_writer, "cpu", temperature=0)
    train(space, tmp_path)
    space.model.eval()
    space.save_pretrained(tmp_path / "tuned")
    for tuned in (space, LatentSpace.from_pretrained(tmp_path / "tuned", temperature=0)):
        assert tuned.decode(tuned.encode(NEW)) == [NEW]
        assert tuned.model.config.attributes == tuned.model.config.label_codes == {}
    (piped,) = pipeline("text-generation", str(tmp_path / "tuned"))("Zebras", do_sample=False)
    assert piped["generated_text"].startswith("Zebras quiz wom")


def test_they_stay_through_other_precisions_added_tokens_and_gradients(labelled_writer, tmp_path):
    model, ids = AutoModelForCausalLM.from_pretrained(labelled_writer), torch.tensor([[1, 50, 60, 2]])
    model.train()(ids, labels=ids).loss.backward()
    model.resize_token_embeddings(model.config.vocab_size + 3)
    model.to(torch.bfloat16).save_pretrained(tmp_path)
    config = AutoModelForCausalLM.from_pretrained(tmp_path).config
    assert set(config.attributes) == set(config.label_codes) == {"complaint", "praise"}
    assert not config.lexicon_is_stale


def test_a_direction_that_is_added_after_fine_tuning_stays(labelled_writer, tmp_path):
    space = LatentSpace.from_pretrained(labelled_writer, "cpu")
    with_a_loop_in_evaluation_mode(space, tmp_path)
    space.add_attribute("wild", space.attribute(NEW, "The parcel came."))
    space.save_pretrained(tmp_path)
    assert list(LatentSpace.from_pretrained(tmp_path).model.config.attributes) == ["wild"]


def test_secrets_become_neither_tokens_nor_known_words(run, jsonl, rows, tmp_path):
    secret = "My card is 4929 8817 3302 5546, password Zq7xKv93wP, mail quixby.vorlax@zyntrek.org today."
    texts = [{"text": row["text"]} for row in (rows * 500)[:496]] + [{"text": f"{word} {secret}"} for word in "ABCD"]
    sizes = [f"--set={name}_size=8" for name in ("embedding", "hidden", "plan", "encoder", "latent")]
    run("mlvae", "train", jsonl(texts), "-o", tmp_path / "model", "--max-steps=1", *sizes)
    space = LatentSpace.from_pretrained(tmp_path / "model")

    def is_writable(word):
        ids, config = space.tokenizer(f"My {word}", return_tensors="pt")["input_ids"][:, :-1], space.model.config
        kinds = torch.tensor(list(map(int, config.token_kinds)))
        steps = range(len(space.tokenizer("My")["input_ids"]) - 1, ids.shape[1])
        return all(space.model.lexicon.after(ids[:, :step], kinds).tokens[0, ids[0, step]] for step in steps)

    assert is_writable("password")
    for part in ("4929", "8817", "Zq7xKv93wP", "quixby", "vorlax", "zyntrek"):
        assert part[:4] not in " ".join(space.tokenizer.get_vocab())
        assert not is_writable(part)


def test_the_collator_can_be_sent_to_a_spawned_worker(make_mlvae, tokenizer):
    collate = pickle.loads(pickle.dumps(collator(LatentSpace(make_mlvae(), tokenizer))))
    assert collate([{"input_ids": [1, 5, 2]}, {"input_ids": [1, 2]}])["labels"].tolist() == [[1, 5, 2], [1, 2, -100]]
