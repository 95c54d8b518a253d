import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from hf_mlvae_artree.classification.training.embeddings import fill_embeddings, load_word_vectors
from hf_mlvae_artree.text.word_pieces import classifier_tokenizer


@pytest.mark.parametrize("header", ["", "4 2\n"], ids=["glove", "word2vec"])
def test_vector_files_fill_the_rows_of_their_words(tmp_path, header):
    (tmp_path / "v.txt").write_text(header + "Good 1 1 \nbad -1 -1\n\ngood 9 9\n. . . 5 5\n")
    vectors = load_word_vectors(str(tmp_path / "v.txt"))
    assert vectors.words == ["good", "bad", ". . ."]
    tokenizer = classifier_tokenizer(["good", "bad"])
    weight = torch.zeros(len(tokenizer), 4)
    assert fill_embeddings(weight, tokenizer, vectors) == 2
    assert weight[tokenizer("good bad")["input_ids"][1:3]].tolist() == [[0.5, 0.5, 0, 0], [-0.5, -0.5, 0, 0]]


def test_an_accented_word_finds_its_vector(tmp_path):
    (tmp_path / "v.txt").write_text("Café 1 1\n한국 -1 -1\n", encoding="utf-8")
    vectors = load_word_vectors(str(tmp_path / "v.txt"))
    tokenizer = classifier_tokenizer(vectors.words)
    weight = torch.zeros(len(tokenizer), 2)
    fill_embeddings(weight, tokenizer, vectors)
    assert weight[tokenizer("café 한국")["input_ids"][1:3], 0].sign().tolist() == [1, -1]


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "v.txt").write_text("good 1 1\nbad 1\n")
    with pytest.raises(ValueError, match="line 2"):
        load_word_vectors(str(tmp_path / "v.txt"))


def test_a_models_table_is_averaged_over_pieces_and_reduced(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "##ly"]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(tmp_path)
    model = BertModel(BertConfig(vocab_size=8, hidden_size=6, num_hidden_layers=1, num_attention_heads=1))
    model.save_pretrained(tmp_path)
    tokenizer = classifier_tokenizer(["good", "bad", "badly"])
    weight, table = torch.zeros(len(tokenizer), 2), model.get_input_embeddings().weight
    assert fill_embeddings(weight, tokenizer, load_word_vectors(str(tmp_path))) == 3
    found = torch.pdist(weight[tokenizer("good bad badly")["input_ids"][1:4]])
    expected = torch.pdist(torch.stack([table[5], table[6], table[6:].mean(0)]))  # three points fit in a plane
    torch.testing.assert_close(found / found.sum(), expected / expected.sum())
