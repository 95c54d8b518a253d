"""The output folder: who may write there, and which of its files a run may replace or remove."""

import json
import logging
import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from .card import is_our_card

logger = logging.getLogger(__name__)

_LOCK, _RECORD, _STAGING = ".train.lock", ".unfinished-run.json", ".unfinished-save"
_OWN = "hf-mlvae-artree"  # the file that marks a checkpoint as ours, and our folder among a user's checkpoints


class Folder:
    """A run's output folder. A checkpoint is ours only if it has our mark and the name that `Trainer` gave it."""

    def __init__(self, path: Path) -> None:
        self.path, self.staging = path, path / _STAGING
        usual = path / "checkpoints"
        is_taken = any(not _is_ours(found) for found in _numbered(usual))
        # A user's checkpoint that came after ours does not move them.
        is_aside = (usual / _OWN).exists() or (is_taken and not any(map(_is_ours, _numbered(usual))))
        self.checkpoints = usual / _OWN if is_aside else usual

    @contextmanager
    def claimed(self, resume: bool, overwrite: bool) -> Iterator[None]:
        """Refuse to write over anything unasked, and keep other runs out. The system frees a killed run's lock."""
        if os.environ.get("RANK", "0") != "0":
            yield
            return
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder.")
        is_new = not self.path.exists()
        self.path.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self.path / _LOCK).acquire(blocking=False)
        except Timeout:
            raise ValueError(f"{self.path} is in use by another run: wait for it, or choose another folder.") from None
        try:
            self._check(resume, overwrite)
            yield
        finally:
            with suppress(OSError):  # Windows removes the file as it releases the lock
                (self.path / _LOCK).unlink()
            lock.lock.release()
            _remove_if_empty(self.checkpoints, self.path / "checkpoints", *[self.path] * is_new)

    def card_name(self) -> str:
        """README.md, unless that is the user's."""
        for name in ("README.md", "MODEL_CARD.md"):
            if not (path := self.path / name).exists() or is_our_card(path.read_bytes()):
                return name
        raise ValueError(f"{self.path} has a README.md and a MODEL_CARD.md that are not train's own: move one away.")

    def last_checkpoint(self, identity: dict[str, Any]) -> Path | None:
        """The checkpoint to resume from, if the unfinished run is this one. `Trainer` writes a state last."""
        if not (self.path / _RECORD).exists():
            return None
        before, now = json.loads((self.path / _RECORD).read_bytes()), json.loads(json.dumps(identity))
        changes = [
            f"{name} was {before.get(name, 'not given')} and is {now.get(name, 'not given')}"
            for name in sorted(before.keys() | now.keys())
            if before.get(name) != now.get(name)
        ]
        if changes:
            raise ValueError(
                f"The unfinished run in {self.path} differs from this one: {'; '.join(changes)}. "
                "Resume it as it was, or start again with --overwrite in place of --resume."
            )
        for path in reversed(self.own_checkpoints()):
            try:
                json.loads((path / "trainer_state.json").read_bytes())
                return path
            except (FileNotFoundError, json.JSONDecodeError):
                logger.warning(f"{path} was cut short, and is passed over.")
        return None

    def begin(self, identity: dict[str, Any]) -> None:
        """Clear away an earlier unfinished run, and record what this one is."""
        self.finish()
        self.staging.mkdir()
        (self.staging / _RECORD).write_text(json.dumps(identity), encoding="utf-8")
        (self.staging / _RECORD).replace(self.path / _RECORD)
        self.staging.rmdir()

    def finish(self) -> None:
        """Remove all that only an unfinished run needs."""
        shutil.rmtree(self.staging, ignore_errors=True)
        for path in self.own_checkpoints():
            self.remove(path)
        (self.path / _RECORD).unlink(missing_ok=True)

    def own_checkpoints(self) -> list[Path]:
        """The oldest first."""
        return sorted(filter(_is_ours, _numbered(self.checkpoints)), key=lambda path: int(path.name.partition("-")[2]))

    def mark(self, checkpoint: Path) -> None:
        """Make a checkpoint's folder, as one of ours."""
        if checkpoint.exists() and not _is_ours(checkpoint):
            raise ValueError(f"{checkpoint} is not from this run, and stands in its way: move it, and pass --resume.")
        checkpoint.mkdir(parents=True, exist_ok=True)
        (checkpoint / _OWN).touch()

    def remove(self, checkpoint: Path) -> None:
        """It is moved away first, so that a kill leaves no half of it."""
        shutil.rmtree(self.staging, ignore_errors=True)
        shutil.rmtree(checkpoint.replace(self.staging))

    def _check(self, resume: bool, overwrite: bool) -> None:
        self.card_name()
        if (self.path / _RECORD).exists():
            if not (resume or overwrite):
                raise ValueError(
                    f"{self.path} holds an unfinished run: pass --resume to go on, or --overwrite to start again."
                )
        elif not overwrite and any(self._contents()):
            raise ValueError(
                f"{self.path} is not empty and holds no unfinished run: choose another, or pass --overwrite."
            )
        if (config := self.path / "config.json").exists() and b'"model_type"' not in config.read_bytes():
            raise ValueError(f"{config} is not a model's, and would be replaced: move it, or choose another folder.")

    def _contents(self) -> Iterator[Path]:
        """Without what a run leaves that is killed before its first step."""
        for path in self.path.iterdir():
            if path.name not in (_LOCK, _STAGING) and not (path == self.checkpoints and not any(path.glob("*"))):
                yield path


def _numbered(folder: Path) -> list[Path]:
    return [path for path in folder.glob("checkpoint-*") if re.fullmatch(r"checkpoint-[0-9]+", path.name)]


def _is_ours(checkpoint: Path) -> bool:
    return checkpoint.is_dir() and ((checkpoint / _OWN).exists() or not any(checkpoint.iterdir()))


def _remove_if_empty(*folders: Path) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()
