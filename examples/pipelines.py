"""The four pipelines, on the starter models."""

from transformers import pipeline, set_seed

from hf_mlvae_artree import starter

set_seed(0)
print(pipeline("text-classification", model=starter("sentiment"))("Slow, but wonderful."))
print(pipeline("tree-explanation", model=starter("sentiment"))("Slow, but wonderful."))
print(pipeline("text-generation", model=starter("abstracts"))("We study")[0]["generated_text"])
code = pipeline("feature-extraction", model=starter("abstracts"))("We study black holes.")[0][0]
print(f"a code of {len(code)} numbers")
