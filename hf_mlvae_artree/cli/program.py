"""What surrounds every command: where messages go, and how a mistake is reported."""

import re
from typing import Any

import click
from wrapt import register_post_import_hook

from ..text.messages import safe_message, shown_messages
from ..training.options import TOKEN_REFUSAL
from .printing import use_utf8

_EXTRAS = {
    "matplotlib": "plots",
    "peft": "lora",
    "onnx": "export",
    "onnxruntime": "export",
    "onnxscript": "export",
}
# What a light install lacks.
_OF_THE_FULL_INSTALL = (
    "torch", "transformers", "sentence_transformers", "accelerate", "datasets", "evaluate", "pyarrow", "pandas", "dill",
)  # fmt: skip


class Subcommand(click.Command):
    """Results go to standard output, and progress to standard error. A mistake is one message, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        use_utf8()
        # By hooks, since some commands are quick only because they import neither.
        register_post_import_hook(_quieten, "transformers")
        register_post_import_hook(lambda datasets: datasets.disable_progress_bars(), "datasets")
        try:
            with shown_messages():
                return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except ModuleNotFoundError as error:
            missing = (error.name or "").partition(".")[0]
            if missing in _EXTRAS:
                advice = f'install hf-mlvae-artree with its extra, as `pip install ".[{_EXTRAS[missing]}]"`'
            elif missing in _OF_THE_FULL_INSTALL:
                advice = "a light install lacks it, so run `pip install .` in a clone of hf-mlvae-artree"
            else:
                raise
            raise click.ClickException(f"This needs {missing}: {advice}.") from error
        except (ValueError, OSError, FloatingPointError) as error:
            raise click.ClickException(str(error)) from error
        except Exception as error:
            from huggingface_hub.errors import StrictDataclassError

            if isinstance(error, StrictDataclassError):
                raise click.ClickException(str(error.__cause__ or error)) from error
            if isinstance(error, MemoryError) or re.search("can't allocate memory|out of memory", str(error)):
                raise click.ClickException("There is not enough memory: try smaller sizes or batches.") from error
            raise


class Program(click.Group):
    """`artree` or `mlvae`. Its error messages, which may quote any argument, are safe to print."""

    command_class = Subcommand

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        # Before click can quote the token in a message about a misplaced argument.
        if "train" in args[:1] and any(re.match(r"(?i)(--set=|--)?(hub|hf)[_-]?token([=: ]|$)", arg) for arg in args):
            raise click.ClickException(TOKEN_REFUSAL)
        return super().parse_args(context, args)

    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except click.ClickException as error:
            error.message = safe_message(error.message)  # type: ignore[misc]  # a new error would lose the usage line
            raise


def _quieten(transformers: Any) -> None:
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
