"""The output folder: who may write there, and the part of it that holds an unfinished run."""

import json
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import Timeout

from ..data.atomic import write_file
from .card import card_name
from .saving import complete_swap, locked

_LOCK, _UNFINISHED = ".train.lock", ".unfinished-run"


class OutputFolder:
    """All in `checkpoints` is the run's own, and goes when the run is finished."""

    def __init__(self, path: Path) -> None:
        self.path, self.checkpoints = path, path / _UNFINISHED
        self._identity, self._saved_early = self.checkpoints / "identity.json", self.checkpoints / "saved-early"

    @contextmanager
    def claimed(self, resume: bool, overwrite: bool) -> Iterator[None]:
        """Refuse to write over anything unasked, and keep other runs out. The system frees a killed run's lock."""
        if self.path.exists() and not self.path.is_dir():
            raise ValueError(f"{self.path} is a file, not a folder.")
        is_new = not self.path.exists()
        with ExitStack() as stack:
            if is_new:
                stack.callback(_remove_if_empty, self.path)
            try:
                stack.enter_context(locked(self.path / _LOCK, waits=False))
            except Timeout:
                message = f"{self.path} is in use by another run: wait for it, or choose another folder."
                raise ValueError(message) from None
            stack.callback(_remove_if_empty, self.checkpoints)
            complete_swap(self.path)
            self._check(resume, overwrite)
            yield

    def last_checkpoint(self, identity: dict[str, Any]) -> Path | None:
        """The checkpoint to resume from. An unfinished run with another `identity` is refused."""
        if not self._identity.exists():
            return None
        before, now = json.loads(self._identity.read_bytes()), json.loads(json.dumps(identity, default=str))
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
        whole = filter(_is_whole, self.checkpoints.glob("checkpoint-*"))
        return max(whole, key=lambda path: int(path.name.partition("-")[2]), default=None)

    def begin(self, identity: dict[str, Any]) -> None:
        """Clear away an earlier unfinished run, and record what this one is."""
        self.finish()
        self.checkpoints.mkdir(exist_ok=True)
        write_file(self._identity, json.dumps(identity, default=str))

    def remove_broken_checkpoints(self) -> None:
        """Remove what a kill or a full disk left half written. With no checkpoint left, the run never began."""
        for path in self.checkpoints.glob("checkpoint-*"):
            if not _is_whole(path):
                shutil.rmtree(path)
        if not any(self.checkpoints.glob("checkpoint-*")):
            self.finish()

    def claim_early_save(self) -> bool:
        """Whether the model of a stopped run may be saved here. It may replace only an earlier one of the same run."""
        if (self.path / "config.json").exists() and not self._saved_early.exists():
            return False
        self._saved_early.touch()
        return True

    def keep_logs(self) -> None:
        """TensorBoard writes beside the checkpoints, and its logs are to outlast them."""
        logs = self.checkpoints / "runs"
        if logs.is_dir():
            shutil.copytree(logs, self.path / logs.name, dirs_exist_ok=True)

    def finish(self) -> None:
        """Remove all that only an unfinished run needs."""
        self._identity.unlink(missing_ok=True)  # first, so that no kill leaves half a run to resume
        shutil.rmtree(self.checkpoints, ignore_errors=True)

    def _check(self, resume: bool, overwrite: bool) -> None:
        card_name(self.path)
        if self._identity.exists():
            if not (resume or overwrite):
                raise ValueError(
                    f"{self.path} holds an unfinished run: pass --resume to go on, or --overwrite to start again."
                )
        elif not overwrite and any(path.name not in (_LOCK, _UNFINISHED) for path in self.path.iterdir()):
            raise ValueError(
                f"{self.path} is not empty and holds no unfinished run: choose another, or pass --overwrite."
            )
        config = self.path / "config.json"
        if config.exists() and b'"model_type"' not in config.read_bytes():
            raise ValueError(f"{config} is not a model's, and would be replaced: move it, or choose another folder.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _is_whole(checkpoint: Path) -> bool:
    """`Trainer` writes its state last."""
    try:
        json.loads((checkpoint / "trainer_state.json").read_bytes())
    except (OSError, ValueError):
        return False
    return True
