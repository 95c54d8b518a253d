import json
import os
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import pytest
import torch

from hf_mlvae_artree import LatentSpace
from hf_mlvae_artree.modeling.devices import chosen_device
from tests.hub_server import TOKEN, Handler, Hub

SAVED = Path(__file__).parents[1] / "saved_models/format-1/mlvae"
FILES = ["model.safetensors", "config.json", "generation_config.json", "tokenizer.json", "tokenizer_config.json"]


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(SAVED, tmp_path / "model")


@pytest.mark.parametrize(
    "file, content, cause",
    [
        *((file, None, "cut off") for file in FILES),
        ("model.safetensors", b"", "empty"),
        ("model.safetensors", b"version https://git-lfs.github.com/spec/v1", "Git LFS pointer"),
        ("config.json", b"[]", "no JSON object"),
        ("config.json", b"\xff\xfe", "not JSON"),
        ("tokenizer.json", b"{}", "does not describe a tokenizer"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(folder, file, content, cause):
    path = folder / file
    path.write_bytes(path.read_bytes()[:-20] if content is None else content)
    with pytest.raises(ValueError, match=rf"model.{file} is damaged: .*{cause}"):
        LatentSpace.from_pretrained(folder)


def test_a_missing_tokenizer_and_a_config_of_another_shape_are_named(folder):
    (folder / "tokenizer.json").unlink()
    with pytest.raises(ValueError, match=r"tokenizer\.json is missing"):
        LatentSpace.from_pretrained(folder)
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"hidden_size": 22}))
    with pytest.raises(ValueError, match=r"do not fit its config\.json"):
        LatentSpace.from_pretrained(folder)


def test_a_device_must_exist():
    assert chosen_device("cpu") == torch.device("cpu")
    for name, message in (("gpu", "not the name of a device"), ("cuda:99", "not available"), ("meta", "not available")):
        with pytest.raises(ValueError, match=f"{message}. This machine has: cpu"):
            chosen_device(name)


class PrivateTag(Handler):
    """Serves the revision v1 alone, and only to the token's holder."""

    def do_GET(self):
        if self.headers["Authorization"] != f"Bearer {TOKEN}" or "/main" in self.path:
            return self.answer({}, 404, {"X-Error-Code": "RepoNotFound"})
        return super().do_GET()

    do_HEAD = do_GET


def test_a_revision_of_a_private_model_opens_with_a_token(tmp_path):
    script = f"""
from hf_mlvae_artree import LatentSpace
space = LatentSpace.from_pretrained("user/private", "cpu", revision="v1", token="{TOKEN}", top_k=3)
print(space.encode("Hm.").tolist())
"""
    with Hub() as hub:
        hub.RequestHandlerClass, hub.repos["user/private"] = PrivateTag, {f: (SAVED / f).read_bytes() for f in FILES}
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "NO_PROXY": "127.0.0.1"}
        env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=240)
        hub.shutdown()
    assert result.returncode == 0, result.stderr
    expected = LatentSpace.from_pretrained(SAVED, "cpu").encode("Hm.")
    torch.testing.assert_close(torch.tensor(json.loads(result.stdout)), expected)
