"""The folder that `artree export` writes, and its check against the model."""

import copy
import json
from contextlib import ExitStack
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
from ..torch_model import TorchModel
from .tree_graph import tree_graph
from .vote_graph import vote_graph
from .words import INPUTS

_GRAPHS = {VOTE_TREE: vote_graph, "ar-tree": tree_graph}
_TEXTS = ["It wasn't bad, but the ending is dull. Really!", "", "Très bien [PAD] 🙂 很好", "Fine"]
_LENGTHS = (1, 2, 5, 12, 12, 30, 30, 70, 150)  # of the texts that are drawn from the vocabulary
_THREADS, _RUNS = 4, 3  # of the check, since a race between threads shows only now and then


def export_model(classifier: TorchModel, folder: Path, overwrite: bool = False) -> None:
    """Write model.onnx and tokenizer.json, once they are seen to give the model's results in float32."""
    if (folder / "config.json").exists():
        raise ValueError(f"{folder} holds a model, whose tokenizer.json would be replaced: choose another folder.")
    paths = [folder / "model.onnx", folder / "tokenizer.json"]
    if folder.is_file():
        raise ValueError(f"{folder} is a file, not a folder.")
    for path in paths if folder.exists() else ():
        check_output_path(path, overwrite)
    classifier = TorchModel(copy.deepcopy(classifier.model).to("cpu", torch.float32).eval(), classifier.tokenizer)
    graph, tokenizer = classifier_graph(classifier.model).SerializeToString(), _tokenizer(classifier)
    settings = onnxruntime.SessionOptions()
    settings.intra_op_num_threads = _THREADS
    _check(classifier, onnxruntime.InferenceSession(graph, settings, ["CPUExecutionProvider"]), tokenizer)
    folder.mkdir(parents=True, exist_ok=True)
    with ExitStack() as writing:  # neither file is replaced until both are whole
        for path, content in zip(paths, (graph, tokenizer.to_str().encode()), strict=True):
            writing.enter_context(replacing(path)).write_bytes(content)


def classifier_graph(model: Any) -> onnx.ModelProto:
    """With the labels' names, the task, and any fields and thresholds in its metadata."""
    config = model.config
    if config.encoder_type not in _GRAPHS or config.backbone_config is not None:
        kind = config.encoder_type + " on a backbone" * (config.backbone_config is not None)
        raise ValueError(f"A model of the encoder {kind} cannot be exported. These can: {', '.join(_GRAPHS)}.")
    graph, labels = _GRAPHS[config.encoder_type](model), Labels.of_model(config)
    about = {"labels": json.dumps(labels.names), "problem_type": labels.problem_type}
    for name in ("fields", "thresholds", "always_label"):
        if value := getattr(config, name, None):
            about[name] = json.dumps(value)
    onnx.helper.set_model_props(graph, about)
    return graph


def _tokenizer(classifier: TorchModel) -> Tokenizer:
    """One that pads, truncates and reads "[PAD]" in a text as the model's does, with no other file."""
    own = classifier.tokenizer
    saved = json.loads(own.backend_tokenizer.to_str())
    if own.split_special_tokens:
        saved["added_tokens"] = [token for token in saved["added_tokens"] if not token["special"]]
    tokenizer = Tokenizer.from_str(json.dumps(saved))
    tokenizer.enable_padding(pad_id=own.pad_token_id, pad_token=own.pad_token)
    tokenizer.enable_truncation(min(own.model_max_length, 2**31))
    return tokenizer


@torch.no_grad()
def _check(classifier: TorchModel, session: onnxruntime.InferenceSession, tokenizer: Tokenizer) -> None:
    chance, own = np.random.default_rng(0), classifier.tokenizer
    texts: list[Any] = [*_TEXTS, *(own.decode(chance.integers(len(own), size=length)) for length in _LENGTHS)]
    texts = list(zip(texts, reversed(texts), strict=True)) if classifier.takes_pairs else texts
    for batch in (texts, texts[:1], texts[1:2]):
        encoded = tokenizer.encode_batch(batch)
        arrays = (np.array([row.ids for row in encoded]), np.array([row.attention_mask for row in encoded]))
        inputs = own(batch, padding=True, truncation=True, padding_side="right", return_tensors="pt")
        expected = classifier.model(**inputs, output_tree=True)
        names = [output.name for output in session.get_outputs()]
        for _ in range(_RUNS):
            for name, values in zip(names, session.run(names, dict(zip(INPUTS, arrays, strict=True))), strict=True):
                if not _agree(values, expected[name].numpy(), name, classifier.model.config.label_std):
                    raise ValueError(f"The exported graph's {name} differ from the model's, so nothing was written.")


def _agree(found: np.ndarray, expected: np.ndarray, name: str, unit: float) -> bool:
    if found.shape != expected.shape:
        return False
    if name == "parents":  # where two scores are all but equal, rounding may order them either way
        return (found != expected).sum() <= 0.02 * (expected > -2).sum()
    return np.allclose(found, expected, rtol=1e-3, atol=1e-3 * unit if found.dtype.kind == "f" else 0)
