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
from hf_mlvae_artree.saved.model_files import model_folder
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


def with_hub(script, handler, repos, home):
    """What the script prints, in a process of its own that has this Hub."""
    with Hub() as hub:
        hub.RequestHandlerClass, hub.repos, hub.private = handler, repos, dict.fromkeys(repos, True)
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        env |= {"HF_ENDPOINT": hub.url, "HF_HOME": str(home), "NO_PROXY": "127.0.0.1"}
        env |= {"HF_HUB_DISABLE_XET": "1", "HF_HUB_DISABLE_TELEMETRY": "1"}
        result = subprocess.run([sys.executable, "-c", script], env=env, capture_output=True, text=True, timeout=240)
        hub.shutdown()
    assert result.returncode == 0, result.stderr
    return result.stdout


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
    printed = with_hub(script, PrivateTag, {"user/private": {f: (SAVED / f).read_bytes() for f in FILES}}, tmp_path)
    expected = LatentSpace.from_pretrained(SAVED, "cpu").encode("Hm.")
    torch.testing.assert_close(torch.tensor(json.loads(printed)), expected)


class BrokenFile(Handler):
    def do_GET(self):
        if self.path.endswith("broken/tokenizer_config.json"):
            return self.answer({}, 403)
        return super().do_GET()

    do_HEAD = do_GET


def test_only_a_models_files_are_downloaded_and_a_failed_one_is_an_error(tmp_path):
    script = """
import pytest
from hf_mlvae_artree.saved.model_files import model_folder
print(sorted(path.name for path in model_folder("user/many", subfolder="whole").parent.rglob("*.*")))
for offline in (False, True):
    with pytest.raises(OSError, match="could not be downloaded"):
        model_folder("user/many", subfolder="broken", local_files_only=offline)
"""
    files = {f"{part}/{file}": (SAVED / file).read_bytes() for part in ("whole", "broken") for file in FILES}
    files["broken/tokenizer_config.json"] += b" "  # the same content would come from the cache
    files |= {"whole/optimizer.pt": b"large", "whole/checkpoint-1/config.json": b"{}"}
    assert with_hub(script, BrokenFile, {"user/many": files}, tmp_path).strip() == str(sorted(FILES))


def test_a_subfolder_of_a_local_folder_is_opened(folder):
    assert model_folder(folder.parent, subfolder="model") == folder
    with pytest.raises(FileNotFoundError, match=r"no model in .*other"):
        model_folder(folder, subfolder="other")
