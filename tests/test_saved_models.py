"""Models saved in each format must open with the outputs that they had. Add folders; never remake one."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForSequenceClassification, AutoTokenizer

from hf_mlvae_artree.configuration.names import FORMAT_VERSION

SAVED = Path(__file__).parent / "saved_models"
CLASSES = {"artree": AutoModelForSequenceClassification, "mlvae": AutoModelForCausalLM}


def outputs(folder, texts):
    model, report = CLASSES[folder.name].from_pretrained(folder, output_loading_info=True)
    assert not any(report.values())
    inputs = AutoTokenizer.from_pretrained(folder)(texts, padding=True, return_tensors="pt")
    if folder.name == "artree":
        return {**inputs, **model(**inputs, output_tree=True)}
    output = model(**inputs)
    written = model.generate(latent=output.latent, do_sample=False, max_new_tokens=8)
    return {**inputs, "latent": output.latent, "logits": output.logits[:, -1, :16], "written": written}


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_a_saved_model_opens_with_the_same_outputs(version):
    for folder in (SAVED / f"format-{version}").iterdir():
        expected = json.loads((folder / "expected.json").read_text(encoding="utf-8"))
        found = outputs(folder, expected.pop("texts"))
        torch.testing.assert_close(found, {key: torch.tensor(v) for key, v in expected.items()}, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("family", CLASSES)
def test_a_newer_format_is_refused(family, tmp_path):
    config = json.loads((SAVED / "format-1" / family / "config.json").read_text())
    (tmp_path / "config.json").write_text(json.dumps(config | {"format_version": FORMAT_VERSION + 1}))
    with pytest.raises(ValueError, match="upgrade the package"):
        AutoConfig.from_pretrained(tmp_path)


@pytest.mark.parametrize("family", CLASSES)
def test_a_pickle_is_not_loaded(family, tmp_path):
    folder = SAVED / "format-1" / family
    shutil.copy(folder / "config.json", tmp_path)
    torch.save(CLASSES[family].from_pretrained(folder).state_dict(), tmp_path / "pytorch_model.bin")
    with pytest.raises(OSError, match="safetensors"):
        CLASSES[family].from_pretrained(tmp_path)
