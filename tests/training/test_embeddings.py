import numpy as np
import pytest
import torch
from transformers import BertConfig, BertModel, BertTokenizer

from hf_mlvae_artree.classification.neural.model_table import ModelTable
from hf_mlvae_artree.classification.votetree.tables import VectorFile
from hf_mlvae_artree.classification.votetree.vocabulary import new_embeddings
from hf_mlvae_artree.text.word_pieces import word_piece_tokenizer


def embedded(words, width, vectors):
    tokenizer = word_piece_tokenizer(words)
    return new_embeddings(tokenizer, width, vectors, seed=0)[list(map(tokenizer.token_to_id, words))]


@pytest.mark.parametrize("header", ["", "4 2\n"], ids=["glove", "word2vec"])
def test_vector_files_fill_the_rows_of_their_words(tmp_path, header):
    (tmp_path / "v.txt").write_text(header + "Good 1 1 \nbad -1 -1\n\ngood 9 9\n. . . 5 5\n")
    vectors = VectorFile(tmp_path / "v.txt")
    assert vectors.words == ["good", "bad", ". . ."]
    assert embedded(["good", "bad"], 4, vectors)[:, :2].tolist() == [[0.5, 0.5], [-0.5, -0.5]]


def test_an_accented_word_finds_its_vector(tmp_path):
    (tmp_path / "v.txt").write_text("Café 1 1\n한국 -1 -1\n", encoding="utf-8")
    found = embedded(["café", "한국"], 2, VectorFile(tmp_path / "v.txt"))
    np.testing.assert_allclose(found[:, 0], [0.5**0.5, -(0.5**0.5)], rtol=1e-6)


def test_a_broken_line_is_named(tmp_path):
    (tmp_path / "v.txt").write_text("good 1 1\nbad 1\n")
    with pytest.raises(ValueError, match="line 2"):
        VectorFile(tmp_path / "v.txt")


def test_a_models_table_is_averaged_over_pieces_and_reduced(tmp_path):
    tokens = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "good", "bad", "##ly"]
    BertTokenizer(vocab={token: index for index, token in enumerate(tokens)}).save_pretrained(tmp_path)
    model = BertModel(BertConfig(vocab_size=8, hidden_size=6, num_hidden_layers=1, num_attention_heads=1))
    model.save_pretrained(tmp_path)
    table = model.get_input_embeddings().weight
    found = torch.pdist(torch.from_numpy(embedded(["good", "bad", "badly"], 2, ModelTable.from_pretrained(tmp_path))))
    expected = torch.pdist(torch.stack([table[5], table[6], table[6:].mean(0)]))  # three points fit in a plane
    torch.testing.assert_close(found / found.sum(), expected / expected.sum())
