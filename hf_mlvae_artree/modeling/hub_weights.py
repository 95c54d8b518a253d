"""Refuse a Hub repository whose weights are not safetensors, before transformers is asked to load it."""

import json
import os
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from huggingface_hub.errors import EntryNotFoundError

_DOWNLOAD_OPTIONS = ("revision", "token", "cache_dir", "local_files_only", "subfolder")


def require_safetensors(name: str | os.PathLike[str] | None, **options: Any) -> None:
    """Call this before `from_pretrained(name, use_safetensors=True, **options)`, with the same options.

    Of a repository with only .bin files, transformers would send the name and the token to a conversion service.
    """
    if name is None or os.path.exists(name):
        return
    hub = {option: options[option] for option in _DOWNLOAD_OPTIONS if options.get(option)}

    def download(file: str) -> str | None:
        try:
            return hf_hub_download(str(name), file, **hub)
        except EntryNotFoundError:
            return None
        except Exception as error:  # the HTTP library's errors have no base in common with the Hub's
            raise OSError(f"{name} is not a folder here, and could not be downloaded from the Hub: {error}") from error

    variant = f".{options['variant']}" if options.get("variant") else ""
    if download(f"model{variant}.safetensors") or download(f"model.safetensors.index{variant}.json"):
        return
    adapter = download("adapter_config.json")
    if adapter is None:
        raise OSError(
            f"{name} is not a folder here, and no model.safetensors of it could be downloaded from the Hub. "
            "Weights in .bin files are never opened, since they can run code."
        )
    base = json.loads(Path(adapter).read_bytes())["base_model_name_or_path"]
    require_safetensors(base, **hub | {"revision": None, "subfolder": None})
