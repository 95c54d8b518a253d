"""What surrounds every command: where messages go, and how a mistake is reported."""

import logging
import os
from typing import Any

import click

_EXTRAS = {"sklearn": "plots", "matplotlib": "plots", "peft": "lora"}


class Subcommand(click.Command):
    """Results go to standard output, and progress to standard error. A mistake is one message, with no traceback."""

    def invoke(self, context: click.Context) -> Any:
        import datasets
        import transformers
        from huggingface_hub.errors import StrictDataclassError

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        datasets.disable_progress_bars()
        logger, handler = logging.getLogger("hf_mlvae_artree"), logging.StreamHandler()
        logger.setLevel(logging.INFO if os.environ.get("RANK", "0") == "0" else logging.ERROR)
        logger.addHandler(handler)
        try:
            return super().invoke(context)
        except BrokenPipeError:
            raise  # click ends quietly, as after `| head`
        except StrictDataclassError as error:
            raise click.ClickException(str(error.__cause__ or error)) from error
        except ModuleNotFoundError as error:
            if (extra := _EXTRAS.get((error.name or "").partition(".")[0])) is None:
                raise
            raise click.ClickException(
                f'This needs {error.name}: install hf-mlvae-artree with its extra, as ".[{extra}]".'
            ) from error
        except (ValueError, OSError, FloatingPointError) as error:
            raise click.ClickException(str(error)) from error
        finally:
            logger.removeHandler(handler)


class Program(click.Group):
    """`artree` or `mlvae`."""

    command_class = Subcommand

    def parse_args(self, context: click.Context, args: list[str]) -> list[str]:
        context.meta["command"] = [self.name, *args]  # for the model card
        return super().parse_args(context, args)
