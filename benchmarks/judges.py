"""Judges of written text. They know nothing of our models, and take no part in training or in any search."""

import math
from functools import cache
from typing import Any

import numpy as np
import torch
from sentence_transformers import SentenceTransformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from transformers import AutoModelForCausalLM, AutoTokenizer, pipeline

from hf_mlvae_artree.modeling.batching import by_length
from hf_mlvae_artree.modeling.devices import has_bf16

DISTILBERT = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"
DISTILGPT2 = "distilbert/distilgpt2"
MINILM = "sentence-transformers/all-MiniLM-L6-v2"

_QUICK = torch.autocast("cpu", enabled=has_bf16(torch.device("cpu")))
_pipeline, _encoder = cache(pipeline), cache(SentenceTransformer)
_language_model, _tokenizer = cache(AutoModelForCausalLM.from_pretrained), cache(AutoTokenizer.from_pretrained)


def columns(rows: list[dict[str, Any]]) -> tuple[list[str], list[str]]:
    """The texts and the labels."""
    return [row["text"] for row in rows], [row["label"] for row in rows]


def judge(rows: list[dict[str, Any]]) -> Pipeline:
    """Logistic regression on tf-idf of words and pairs, in which each class weighs the same."""
    classifier = LogisticRegression(C=10, class_weight="balanced", max_iter=1000)
    return make_pipeline(TfidfVectorizer(ngram_range=(1, 2), sublinear_tf=True), classifier).fit(*columns(rows))


@_QUICK
def sentiments(texts: list[str]) -> np.ndarray:
    """DistilBERT's reading of each: "negative" or "positive"."""
    reader, labels = _pipeline("text-classification", DISTILBERT, device="cpu"), np.empty(len(texts), object)
    for batch in by_length(texts):
        results = reader([texts[index] for index in batch], batch_size=len(batch), truncation=True)
        labels[batch] = [result["label"].lower() for result in results]
    return labels


@_QUICK
@torch.no_grad()
def perplexity(texts: list[str]) -> float:
    """For each token of all the texts, under distilgpt2. Each text follows an end-of-text token."""
    model, tokenizer = _language_model(DISTILGPT2), _tokenizer(DISTILGPT2)
    rows = [torch.tensor([tokenizer.eos_token_id, *ids[:1023]]) for ids in tokenizer(texts)["input_ids"]]
    nats = 0.0
    for batch in by_length(rows, 512):
        ids = torch.nn.utils.rnn.pad_sequence([rows[index] for index in batch], batch_first=True, padding_value=-100)
        logits = model(ids.clamp(min=0)).logits[:, :-1].flatten(0, 1).float()
        nats += torch.nn.functional.cross_entropy(logits, ids[:, 1:].flatten(), reduction="sum").item()
    return math.exp(nats / sum(len(row) - 1 for row in rows))


@_QUICK
def meanings(texts: list[str]) -> np.ndarray:
    """MiniLM's unit vectors."""
    vectors = _encoder(MINILM, device="cpu").encode(texts, convert_to_tensor=True)
    return torch.nn.functional.normalize(vectors.float()).numpy()
