"""Label and explain texts with `onnxruntime` and `tokenizers` alone.

pip install onnxruntime "tokenizers<1"    # 1.0 gives no offsets, by which the words are found in the text
artree export -m sentiment-votes -o exported
python examples/onnx_runtime.py exported "Not bad at all."
"""

import json
import sys
from pathlib import Path

import numpy as np
from onnxruntime import InferenceSession
from tokenizers import Tokenizer

folder, texts = Path(sys.argv[1]), sys.argv[2:]
session = InferenceSession(folder / "model.onnx")
labels = json.loads(session.get_modelmeta().custom_metadata_map["labels"])
encodings = Tokenizer.from_file(str(folder / "tokenizer.json")).encode_batch(texts)
inputs = {
    "input_ids": np.array([encoding.ids for encoding in encodings], dtype=np.int64),
    "attention_mask": np.array([encoding.attention_mask for encoding in encodings], dtype=np.int64),
}
outputs = dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))

for row, (text, encoding) in enumerate(zip(texts, encodings, strict=True)):
    label = outputs["logits"][row].argmax()
    word_ids = outputs["word_ids"][row]
    print(f"{labels[label] if (word_ids >= 0).any() else 'no label'}: {text}")
    tokens = [np.flatnonzero(word_ids == word) for word in range(word_ids.max(initial=-1) + 1)]
    words = [text[encoding.offsets[places[0]][0] : encoding.offsets[places[-1]][1]] for places in tokens]
    for index, (word, parent) in enumerate(zip(words, outputs["parents"][row], strict=False)):
        share = f"{outputs['shares'][row, index, label]:+.2f}" if "shares" in outputs else ""
        print(f"  {share} {word} ({'root' if parent < 0 else 'below ' + words[parent]})")
