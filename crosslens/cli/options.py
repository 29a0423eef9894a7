"""Options that several commands share."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from functools import wraps
from typing import Any

import click

from crosslens.errors import InputError, reason

PATH = click.Path(readable=False)  # for shell completion only: the library says what is wrong with a path

Command = Callable[..., Any]
Decorator = Callable[[Command], Command]


def _all(*decorators: Decorator) -> Decorator:
    def decorate(command: Command) -> Command:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON Lines, and nothing else on stdout.")
precision = click.option(
    "--precision",
    type=click.Choice(["int8", "fp32"]),
    default="int8",
    help="Default: int8, the tuned path (fp16 on a GPU).",
)
device = click.option(
    "--device",
    type=click.Choice(["auto", "cpu", "cuda"]),
    expose_value=False,
    callback=lambda context, option, value: value and os.environ.update(CROSSLENS_DEVICE=value),
    help="Or CROSSLENS_DEVICE. Default: auto, a GPU if onnxruntime-gpu is installed.",
)
model = _all(
    click.option("--model", type=PATH, metavar="NAME|DIR", help="A hub name, a checkpoint or a model folder."),
    precision,
    device,
)
vocabulary = click.option("--vocabulary", type=PATH, metavar="FILE", help="Your own tags, one on each line.")
exclude = click.option(
    "--exclude", metavar="PATTERN", multiple=True, help="Leave out files and folders, as in .gitignore: '*.png', old/."
)
source = _all(
    click.option(
        "--prune/--no-prune", default=None, help="Remove images that have gone. Default: only from an embedded index."
    ),
    click.option(
        "--source", metavar="NAME", help="What to record this machine as, or CROSSLENS_SOURCE. Default: its name."
    ),
)
ray = click.option("--ray", metavar="ADDRESS", help="Server: Do the work on this Ray cluster: HOST:6379, or auto.")
connection = _all(
    click.option("--api-key", metavar="KEY", help="Server: An encoded API key. Safer in CROSSLENS_API_KEY."),
    click.option("--user", metavar="NAME", help="Server: A user, or CROSSLENS_USER."),
    click.option("--password", metavar="TEXT", help="Server: Its password. Safer in CROSSLENS_PASSWORD."),
    click.option("--ca-certs", type=PATH, metavar="FILE", help="Server: Its CA's certificate, or CROSSLENS_CA_CERTS."),
    click.option(
        "--fingerprint", metavar="SHA256", help="Server: Its certificate's fingerprint, or CROSSLENS_FINGERPRINT."
    ),
    click.option(
        "--cloud-id", metavar="ID", help="Server: On Elastic Cloud, or CROSSLENS_CLOUD_ID. The index is then a name."
    ),
)
settings = _all(
    click.option("--shards", type=click.IntRange(1), metavar="N", help="Server: Primary shards of a new index."),
    click.option("--replicas", type=click.IntRange(0), metavar="N", help="Server: Replicas of a new index."),
    click.option(
        "--quantization",
        type=click.Choice(["none", "int8", "int4", "bbq"]),
        help="Server: Compression of a new index's vectors.",
    ),
    click.option("--thumbnail-url", metavar="TEMPLATE", help="Server: Store https://cdn/{name} for a thumbnail."),
)
target = click.option(
    "--index",
    "target",
    type=PATH,
    metavar="TARGET",
    help="A folder or http(s)://host:9200/name, or CROSSLENS_INDEX. Default: one in your data folder.",
)


def with_index(command: Command) -> Command:
    """Adds `--index` and the connection options, and passes the command an `Index` made of all that concern it."""

    @wraps(command)
    def run(target: str | None, **given: Any) -> None:
        from crosslens.index import Index
        from crosslens.store.server.options import ServerOptions

        own = {name: given.pop(name) for name in ("model", "precision", "vocabulary") if name in given}
        server = {name: given.pop(name) for name in ServerOptions.__annotations__ if name in given}
        with Index(target, **own, **server) as index:
            command(index, **given)

    return _all(target, connection)(run)


def with_filters(command: Command) -> Command:
    """Adds the filter options, and passes them on as `filters`."""

    @wraps(command)
    def run(*arguments: Any, **given: Any) -> None:
        from crosslens.query.filters import Filters, parse_where

        filters = {name: given.pop(name) for name in Filters.__annotations__}
        command(
            *arguments,
            filters=filters | {"where": parse_where(filters["where"]), "filter": _dsl(filters["filter"])},
            **given,
        )

    return _all(
        click.option("--folder", type=PATH, metavar="DIR", multiple=True, help="Only images under this folder."),
        click.option("--since", metavar="DATE", help="Only those taken in or after 2024, 2024-06 or 2024-06-30."),
        click.option("--until", metavar="DATE", help="Only those taken in or before it."),
        click.option("--tag", metavar="WORD", multiple=True, help="Only those with this tag."),
        click.option("--topic", metavar="NAME", multiple=True, help="Only those of this topic."),
        click.option("--where", metavar="FIELD=VALUE", multiple=True, help="Only where a field is =, >= or <= this."),
        click.option("--filter", metavar="JSON|@FILE", help="Server: Any Query DSL filter."),
    )(run)


def _dsl(text: str | None) -> Any:
    from crosslens.media.tables import read_text

    try:
        return text and json.loads(read_text(text[1:]) if text.startswith("@") else text)
    except (ValueError, RecursionError) as error:
        raise InputError(f'--filter isn\'t JSON ({reason(error)}). Write it as {{"term": {{"sku": "A1"}}}}.') from error
