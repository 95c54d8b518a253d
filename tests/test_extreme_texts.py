import json
import subprocess
import sys

import pytest

TEXTS = ["very " * 1500, "." * 20_000, "🙂👍🏽" * 50, "这部电影很好。我喜欢！", "[PAD] [EOS]", "", " \n"]

PROGRAM = """
import json, re, sys
from transformers import pipeline
from hf_mlvae_artree import LatentSpace, starter

texts = json.load(sys.stdin)
explain, space = pipeline("tree-explanation", starter("sentiment"), device="cpu"), LatentSpace.from_pretrained(
    starter("abstracts"), "cpu"
)
# `ru_maxrss` would start at the test runner's peak.
peak = lambda: int(re.search(r"VmHWM:(.*)kB", open("/proc/self/status").read())[1])
before = peak()
trees, codes = explain(texts, batch_size=len(texts)), space.encode(texts)
written = space.decode(codes, sentences=1)
growth = peak() - before
print(json.dumps([trees, codes.isfinite().all().item(), written, growth / 1024]))
"""


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_extreme_texts_keep_their_words_within_a_memory_cap():
    command = [sys.executable, "-c", PROGRAM]
    output = subprocess.run(command, input=json.dumps(TEXTS), stdout=subprocess.PIPE, text=True, check=True).stdout
    trees, are_finite, written, megabytes = json.loads(output)
    for tree, text in zip(trees, TEXTS, strict=True):
        kept, typed = "".join(tree["words"]), "".join(text.split())
        assert kept == typed or (len(kept) > 4000 and set(kept) == set(typed) == {"."})  # cut at the token limit
    assert [tree["parents"].count(-1) for tree in trees] == [1, 1, 1, 1, 1, 0, 0]
    assert are_finite
    assert all(written)
    assert megabytes < 400


@pytest.mark.parametrize("name", ["sentiment", "sentiment-votes"])
def test_the_longest_texts_are_explained_on_a_screenful(run, name):
    assert len(run("artree", "explain", "very " * 4000, "-m", name).stdout.splitlines()) < 200
