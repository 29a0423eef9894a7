"""`templates` and `kibana`."""

import json
from typing import IO, Any

import click

from crosslens.catalog import load_model
from crosslens.cli import options, output
from crosslens.errors import InputError
from crosslens.identity import ModelId
from crosslens.index import Index
from crosslens.store.server.options import Address, Settings


@click.command()
@click.option(
    "--index", "target", envvar="CROSSLENS_INDEX", default="photos", metavar="NAME|URL", help="Default: photos."
)
@click.option("--model", metavar="NAME|DIR", help="The model that the vectors will be from.")
@click.option("--opensearch", is_flag=True, help="In OpenSearch's dialect.")
@options.settings
@options.as_json
def templates(target: str, model: str | None, opensearch: bool, as_json: bool, **settings: Any) -> None:
    """Print the component and index templates as requests, for teams that manage their own. No server is contacted."""
    from crosslens.store.server.templates import templates

    name, chosen = Address.parse(target, {}).index, Settings.parse(settings)  # type: ignore[arg-type]
    for path, body in templates(name, ModelId(load_model(model).encoder.id), chosen, opensearch).items():
        if as_json:
            output.json_lines([{"path": path, "body": body}])
        else:
            click.echo(f"PUT {path}\n{json.dumps(body, indent=2)}\n")


@click.command()
@click.argument("url", required=False)
@click.option("--out", type=click.File("w"), metavar="FILE", help="Write NDJSON to import by hand; - is stdout.")
@click.option("--overwrite", is_flag=True, help="Replace the objects if they exist, with any changes made to them.")
@options.with_index
def kibana(index: Index, url: str | None, out: IO[str] | None, overwrite: bool) -> None:
    """Install a data view with thumbnails, a saved search and a dashboard in the Kibana at URL."""
    from crosslens.query import kibana

    address = index.server("Kibana").connection.address
    if not url and not out:
        raise InputError("Give Kibana's URL to install the objects, or --out FILE to write them.")
    if out:
        out.write(kibana.ndjson(address.index))
    if url:
        click.echo(kibana.install(url, address, overwrite))
