"""`serve` and `watch`."""

from __future__ import annotations

import signal
import threading
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import click

from crosslens.cli import options, output
from crosslens.cli.commands import command
from crosslens.errors import CrosslensError, InputError, reason

if TYPE_CHECKING:
    from crosslens.index import Index
    from crosslens.ingest.items import Report


@command("serve", "~/Pictures", "--index https://es:9200/photos --kibana https://kibana:5601")
@click.argument("folders", nargs=-1, type=options.PATH, metavar="[FOLDER]...")
@click.option(
    "--port", type=click.IntRange(0, 65535), metavar="N", default=8000, help="Default: 8000. 0 takes any free one."
)
@click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="To listen on. Any but loopback needs a token.")
@click.option("--token", envvar="CROSSLENS_TOKEN", help="May search and upload. Safer in CROSSLENS_TOKEN.")
@click.option("--read-token", envvar="CROSSLENS_READ_TOKEN", help="May only search. Safer in CROSSLENS_READ_TOKEN.")
@click.option("--allow-host", "allowed_hosts", metavar="NAME", multiple=True, help="A proxy's public name for it.")
@click.option("--uploads", type=options.PATH, metavar="DIR", help="Where uploads are kept. Default: with the index.")
@click.option("--kibana", metavar="URL", help="Server: Offer to open results in this Kibana's Discover.")
@options.exclude
@options.model
@options.with_index
def serve(index: Index, folders: tuple[str, ...], port: int, exclude: tuple[str, ...], **given: Any) -> None:
    """Serve the search page and the HTTP API. With a FOLDER, index and watch it too."""
    import socket

    import uvicorn

    from crosslens.web.app import create_app
    from crosslens.web.settings import Settings

    app, stop = create_app(index, settings := Settings(**given)), threading.Event()
    reports = index.watch(folders, stop, exclude=exclude) if folders else None
    is_ipv6 = ":" in settings.host
    try:
        listening = socket.create_server(
            (settings.host, port), family=socket.AF_INET6 if is_ipv6 else socket.AF_INET, backlog=2048
        )
    except OSError as error:
        raise InputError(f"Can't listen on {settings.host}:{port} ({reason(error)}). Choose another --port.") from error
    listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # asyncio does so only on sockets of its own
    app.state.service.warm_up()
    watching = threading.Thread(target=_watch_beside, args=[reports or iter(())], daemon=True)
    watching.start()
    address = f"http://{f'[{settings.host}]' if is_ipv6 else settings.host}:{listening.getsockname()[1]}"
    output.note(f"Serving {index.store.name} at {address}, with the API's docs at /docs. Ctrl-C stops it.")
    if settings.kibana:
        output.note(f"A Kibana dashboard can link to {address}/?q=WORDS or {address}/?like=ID")
    signal.signal(signal.SIGTERM, lambda *_: stop.set())  # uvicorn passes it on once its requests are finished
    config = uvicorn.Config(app, log_level="warning", lifespan="off", server_header=False, timeout_graceful_shutdown=60)
    try:
        uvicorn.Server(config).run([listening])
    finally:
        stop.set()
        watching.join(5)


def _watch_beside(reports: Iterator[Report]) -> None:
    try:
        output.print_reports(reports, as_json=False)
    except CrosslensError as error:
        output.note(f"No longer watching: {error}")


@command("watch", "uploads --index https://es:9200/photos")
@click.argument("folders", nargs=-1, required=True, type=options.PATH, metavar="FOLDER...")
@options.exclude
@options.source
@click.option(
    "--rescan",
    type=click.FloatRange(1),
    metavar="SECONDS",
    default=300.0,
    help="Seconds between full listings. Default: 300.",
)
@options.as_json
@options.model
@options.vocabulary
@options.with_index
@options.settings
def watch(index: Index, folders: tuple[str, ...], as_json: bool, **arguments: Any) -> None:
    """Index folders, and then each file as it arrives."""
    reports = index.watch(folders, **arguments)
    index.warm_up()
    output.print_until_stopped(f"Watching {', '.join(folders)}.", reports, as_json)
