"""The `crosslens` command: parse, call, print."""

import os
import warnings
from typing import Any

import click

from crosslens.cli import elastic, indexing, searching, serving, tagging, training
from crosslens.cli.output import printable
from crosslens.errors import CrosslensError, reason


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except CrosslensError as error:
            raise click.ClickException(printable(str(error))) from error
        except ImportError as error:
            if isinstance(error.__cause__, KeyboardInterrupt):  # Ctrl-C while a native library was loading
                raise click.Abort from error
            raise
        except OSError as error:
            if isinstance(error, BrokenPipeError):  # which click ends quietly
                raise
            raise click.ClickException(
                printable(f"Can't use {error.filename or 'a file'} ({reason(error)}).")
            ) from error


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(package_name="crosslens")
def main() -> None:
    """Search images by text and tag them, in Elasticsearch or an embedded index.

    Try: crosslens search "a dog in the snow" ~/Pictures
    """
    warnings.filterwarnings("ignore", module="PIL")  # odd EXIF, and sizes that are within our own limit
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")


for module in (searching, indexing, serving, tagging, training, elastic):
    for command in vars(module).values():
        if isinstance(command, click.Command):
            main.add_command(command)
