"""The folder that `artree export` writes, and its check against the model."""

import copy
import json
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from tokenizers import Tokenizer

from ....configuration.votes import VOTE_TREE
from ....data.atomic import check_output_path, replacing
from ....data.labels import Labels
from ....text.fields import FIELD_SEPARATOR
from ..torch_model import TorchModel
from .tracing import INPUTS
from .tree_graph import tree_graph
from .vote_graph import vote_graph

_GRAPHS = {VOTE_TREE: vote_graph, "ar-tree": tree_graph}
_MOST_BYTES = 2_000_000_000  # of the weights, since protobuf writes at most 2 GiB
_IN_NO_TEXT = "\ufdd1"  # a code point that Unicode keeps for programs' own use
_NO_LIMIT = 2**31  # transformers writes a larger number for "no limit", which `tokenizers` refuses

# The check runs these texts, and texts of these lengths that are drawn from the vocabulary.
_TEXTS = ["It wasn't bad, but the ending is dull. Really!", "", "Très bien [PAD] 🙂 很好", f"Fine{FIELD_SEPARATOR}so"]
_LENGTHS = (1, 2, 5, 12, 12, 30, 30, 70, 150)
# It runs them several times on several threads, since a race between threads shows only now and then.
_THREADS = 4
_RUNS = 3
_TOLERANCE = 1e-3
_OTHER_PARENTS = 0.02  # of the words: where two scores are all but equal, rounding may order them either way


def export_model(classifier: TorchModel, folder: Path, overwrite: bool = False) -> None:
    """Write model.onnx and tokenizer.json, once they are seen to give the model's results in float32."""
    if (folder / "config.json").exists():
        raise ValueError(f"{folder} holds a model, whose tokenizer.json would be replaced: choose another folder.")
    if folder.is_file():
        raise ValueError(f"{folder} is a file, not a folder.")
    graph_path, tokenizer_path = folder / "model.onnx", folder / "tokenizer.json"
    if folder.exists():
        check_output_path(graph_path, overwrite)
        check_output_path(tokenizer_path, overwrite)

    classifier = TorchModel(copy.deepcopy(classifier.model).to("cpu", torch.float32).eval(), classifier.tokenizer)
    graph = classifier_graph(classifier.model).SerializeToString()
    tokenizer = _tokenizer(classifier)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = _THREADS
    _check(classifier, onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"]), tokenizer)

    folder.mkdir(parents=True, exist_ok=True)
    # Neither file is replaced until both are whole.
    with replacing(graph_path, overwrite) as new_graph, replacing(tokenizer_path, overwrite) as new_tokenizer:
        new_graph.write_bytes(graph)
        new_tokenizer.write_bytes(tokenizer.to_str().encode())


def classifier_graph(model: Any) -> onnx.ModelProto:
    """Return the graph, with the labels' names, the task, and any fields and thresholds in its metadata."""
    config = model.config
    kind = config.encoder_type
    if config.backbone_config is not None and kind != VOTE_TREE:
        kind += " on a backbone"
    if kind not in _GRAPHS:
        raise ValueError(f"A model of the encoder {kind} cannot be exported. These can: {', '.join(_GRAPHS)}.")
    size = model.num_parameters() * torch.float32.itemsize
    if size > _MOST_BYTES:
        raise ValueError(f"The model takes {size / 1e9:.1f} GB, and an ONNX file holds 2: choose a smaller backbone.")
    graph = _GRAPHS[kind](model)
    labels = Labels.of_model(config)
    metadata = {"labels": json.dumps(labels.names), "problem_type": labels.problem_type}
    for name in ("fields", "thresholds", "always_label"):
        if getattr(config, name, None):
            metadata[name] = json.dumps(getattr(config, name))
    onnx.helper.set_model_props(graph, metadata)
    return graph


def _tokenizer(classifier: TorchModel) -> Tokenizer:
    """One that pads, truncates and reads "[PAD]" in a text as the model's does, with no other file."""
    own = classifier.tokenizer
    saved = json.loads(own.backend_tokenizer.to_str())
    if own.split_special_tokens:
        # The file cannot say so. Its special tokens go, or are renamed where the ids after them would move.
        size = own.backend_tokenizer.get_vocab_size(with_added_tokens=False)
        saved["added_tokens"] = [
            token | {"content": _IN_NO_TEXT + token["content"]} if token["special"] else token
            for token in saved["added_tokens"]
            if not token["special"] or token["id"] >= size
        ]
    tokenizer = Tokenizer.from_str(json.dumps(saved))
    tokenizer.enable_padding(pad_id=own.pad_token_id, pad_token=own.pad_token)
    tokenizer.enable_truncation(min(own.model_max_length, _NO_LIMIT))
    return tokenizer


@torch.no_grad()
def _check(classifier: TorchModel, session: onnxruntime.InferenceSession, tokenizer: Tokenizer) -> None:
    own = classifier.tokenizer
    generator = np.random.default_rng(0)
    texts: list[Any] = [*_TEXTS, *(own.decode(generator.integers(len(own), size=length)) for length in _LENGTHS)]
    if classifier.takes_pairs:
        texts = list(zip(texts, reversed(texts), strict=True))
    names = [output.name for output in session.get_outputs()]
    for batch in (texts, texts[:1], texts[1:2]):  # a graph takes other branches for one text, and for no word
        encoded = tokenizer.encode_batch(batch)
        arrays = (np.array([row.ids for row in encoded]), np.array([row.attention_mask for row in encoded]))
        inputs = own(batch, padding=True, truncation=True, padding_side="right", return_tensors="pt")
        expected = classifier.model(**inputs, output_tree=True)
        for _ in range(_RUNS):
            for name, values in zip(names, session.run(names, dict(zip(INPUTS, arrays, strict=True))), strict=True):
                if not _agree(values, expected[name].numpy(), name, classifier.model.config.label_std):
                    raise ValueError(f"The exported graph's {name} differ from the model's, so nothing was written.")


def _agree(found: np.ndarray, expected: np.ndarray, name: str, unit: float) -> bool:
    if found.shape != expected.shape:
        return False
    if name == "parents":
        return (found != expected).sum() <= _OTHER_PARENTS * (expected > -2).sum()
    if name == "word_ids":
        return np.array_equal(found, expected)
    return np.allclose(found, expected, rtol=_TOLERANCE, atol=_TOLERANCE * unit)
