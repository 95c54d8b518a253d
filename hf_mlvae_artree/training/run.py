"""The steps of a training run that both families share: claim the folder, start, and save. None needs a `Trainer`."""

import json
import logging
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from .. import __version__
from ..data.columns import Columns
from ..data.rows import Row
from ..data.source import Source
from ..data.summary import describe_columns
from ..saved.model_files import RECORD
from ..text.display import printable
from ..text.messages import without_progress_bars
from .card import card_name, command_line, model_card
from .examples import Examples, read_rows
from .folder import OutputFolder
from .options import TrainingOptions, as_flag
from .saving import compact, replace_model

logger = logging.getLogger(__name__)

# These change where and how visibly a run goes on, not what it learns. What the columns give is in the checksum.
_FREE_OPTIONS = re.compile(r"resume|overwrite|compact|device|push_to_hub|public|set|\w+_column|header|encoding")
_FREE_SETTINGS = ("log", "report_to", "run_name", "project", "trackio", "disable_tqdm", "save_total_limit")


class Fit(NamedTuple):
    """What training came to."""

    metrics: dict[str, float]  # on held-out texts. Empty if nothing was measured.
    rows: int  # that the model learned from
    step: int | None = None  # that the model is from, if `Trainer` made it
    interrupted: bool = False


@dataclass
class Run:
    """One run, from the claim on its folder to the saved model."""

    options: TrainingOptions
    source: Source
    columns: Columns  # of the train split
    folder: OutputFolder
    resolved: dict[str, Any] = field(default_factory=dict)  # settings for the record, which a recipe adds to
    identity: dict[str, Any] = field(default_factory=dict)  # what another run must share to resume this one
    checkpoint: Path | None = None  # to resume from
    repo: str | None = None  # to push to

    @classmethod
    @contextmanager
    def claim(cls, data: Any, output: str | os.PathLike[str], options: TrainingOptions) -> Iterator["Run"]:
        """Check the folder and the columns, which needs no torch, and keep other runs out of the folder."""
        source, folder = options.source(data), OutputFolder(Path(output))
        with folder.claimed(options.resume, options.overwrite) if is_main_process() else nullcontext():
            columns = source.columns(source.choose_split("train"))
            if columns is None:
                raise ValueError(f"{source.name} has no texts to train on.")
            if "validation" in source.splits:
                source.columns("validation")
            yield cls(options, source, columns, folder)

    @cached_property
    def rows(self) -> Iterable[Row]:
        """The train split's rows that have a text, read on first use."""
        return read_rows(self.source)

    def start(self, examples: Examples, settings: dict[str, Any], summary: dict[str, str]) -> None:
        """Say what was read, with the recipe's `summary` lines, and fail now on what would fail at the end."""
        lines = {"Data": self.source.name, "Columns": describe_columns(self.columns), "Rows": examples.description()}
        logger.info("\n".join(f"{title + ':':9}{line}" for title, line in (lines | summary).items()))
        options = {"seed": self.options.seed} | self.options.given()
        self.identity = {as_flag(name): value for name, value in options.items() if not _FREE_OPTIONS.fullmatch(name)}
        self.identity |= {
            name: value for name, value in self.options.set.items() if not name.startswith(_FREE_SETTINGS)
        }
        self.identity["the number of processes"] = process_count()
        self.identity["the data"] = f"{examples.rows:,} rows with the checksum {examples.checksum}"
        self.resolved |= settings
        if self.options.resume:
            self.checkpoint = self.folder.last_checkpoint(self.identity)
        if self.options.push_to_hub:
            from .hub import prepare_repo

            self.repo = prepare_repo(self.options.push_to_hub, private=False if self.options.public else None)

    def save(self, config: dict[str, Any], write: Callable[[Path], None], fit: Fit) -> dict[str, float]:
        """Have `write` save the model whose config.json holds `config`, add its card and record, and upload it.

        Returns the validation metrics, in the main process. After Ctrl-C it raises `KeyboardInterrupt` instead.
        """
        path, names = self.folder.path, []
        if is_main_process() and (not fit.interrupted or self.folder.claim_early_save()):
            try:
                names = replace_model(path, lambda staging: self._write(config, write, fit, staging))
            except OSError:
                self.folder.remove_broken_checkpoints()
                raise
            if fit.metrics:
                metrics = ", ".join(f"{name} {value:.4g}" for name, value in fit.metrics.items())
                logger.info(f"On validation: {metrics}")
            model = f"the model of step {fit.step:,}" if fit.step else "the model"
            logger.info(f"Saved {model} in {path}.")
        if fit.interrupted:
            kept = "" if names else f"The model that was in {path} stays there until this one is finished. "
            logger.info(f"{kept}To go on, run the same command with --resume.")
            raise KeyboardInterrupt
        if process_count() > 1:  # the others may open what the first one saves
            from accelerate.utils import wait_for_everyone

            wait_for_everyone()
        if not is_main_process():
            return {}
        self.folder.keep_logs()
        self.folder.finish()
        if self.repo:
            from .hub import push_files

            try:
                push_files(self.repo, path, names)
            except OSError as error:
                raise OSError(f"The model is safe in {path}. {error}") from None
        return fit.metrics

    def _write(self, config: dict[str, Any], write: Callable[[Path], None], fit: Fit, staging: Path) -> None:
        transformers = sys.modules.get("transformers")  # a vote-tree is saved without it
        with without_progress_bars(transformers.logging) if transformers else nullcontext():
            write(staging)
        _forget_folders(staging / "config.json")
        if self.options.compact:
            compact(staging)
        data, options = self.source.data, self._public_options()
        data = _without_paths(data) if isinstance(data, str) and data != "-" else self.source.name
        record = {"version": __version__, "data": data, "options": options, "settings": _without_paths(self.resolved)}
        (staging / RECORD).write_text(json.dumps(record | fit._asdict(), indent=2, default=str) + "\n", "utf-8")
        name = self.folder.path.resolve().name
        given = {option: options[option] for option in self.options.given() if option in options}
        command = command_line(self.options.program, data, name, given)
        card = model_card(config, self.repo or name, command, fit.rows, fit.metrics)
        (staging / card_name(self.folder.path)).write_bytes(card.encode())

    def _public_options(self) -> dict[str, Any]:
        """The options for the card and the record, without the user's folders and without what is to be ignored."""
        options = {}
        for item in fields(self.options):
            value = json.loads(json.dumps(getattr(self.options, item.name), default=str))
            if item.name == "ignore":
                value = ["***"] * len(value)
            elif item.name == "set" or item.metadata.get("is_path"):
                value = _without_paths(value)
            options[item.name] = value
        del options["resume"], options["overwrite"]
        return options


def is_main_process() -> bool:
    """Whether this process is the only one, or the first of several, which alone writes to the folder."""
    return os.environ.get("RANK", "0") == "0"


def process_count() -> int:
    """How many processes train together, as under `accelerate launch`."""
    return int(os.environ.get("WORLD_SIZE", 1))


def _forget_folders(path: Path) -> None:
    """In a saved config, that of a pretrained part names the folder that the part came from."""
    config = json.loads(path.read_bytes())
    parts = [part for part in config.values() if isinstance(part, dict) and part.get("_name_or_path")]
    for part in parts:
        part["_name_or_path"] = _without_paths(part["_name_or_path"])
    if parts:
        path.write_text(json.dumps(config, indent=2) + "\n", "utf-8")


def _without_paths(value: Any) -> Any:
    """The value with each path in it cut to its last part. A Hub id stays as it is."""
    if isinstance(value, Mapping):
        return {name: _without_paths(item) for name, item in value.items()}
    if isinstance(value, list):
        return list(map(_without_paths, value))
    if not isinstance(value, str) or not value:
        return value
    is_hub_id = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?(:[\w.-]+)?", value) and not os.path.exists(value)
    return value if is_hub_id else printable(os.path.basename(os.path.abspath(value)))
