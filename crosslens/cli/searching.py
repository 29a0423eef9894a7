"""`search`, `describe` and `illustrate`."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Any

import click

from crosslens.base.progress import on_terminal
from crosslens.cli import options, output
from crosslens.cli.commands import command
from crosslens.errors import InputError

if TYPE_CHECKING:
    from crosslens.index import Index
    from crosslens.query.explanation import Concept
    from crosslens.query.ranking import Hit
    from crosslens.store.protocol import Counts


@command(
    "search",
    '"a dog in the snow" ~/Pictures',
    '"a beach" --not people --since 2023 -k 20',
    '--image dog.jpg "at night" --json',
)
@click.argument("text", required=False)
@click.argument("folders", nargs=-1, type=options.PATH, metavar="[FOLDER]...")
@click.option("-k", type=int, metavar="N", help="How many results. Default: 10, or 1000 with --counts.")
@click.option("--offset", metavar="N", default=0, help="How many to pass over first, for the next page.")
@click.option("--image", type=options.PATH, metavar="FILE", help="Search by this example, with or without TEXT.")
@click.option("--not", "exclude", metavar="TEXT", multiple=True, help="Steer away from this.")
@click.option("--like", metavar="ID", help="Search by this indexed image, with or without TEXT.")
@click.option("--exclude", "patterns", metavar="PATTERN", multiple=True, help="Files of FOLDER not to index.")
@click.option("--min-score", type=float, help="The lowest cosine to show.")
@click.option("--collapse", metavar="FIELD", help="Only the best result for each value of this field.")
@click.option("--no-keywords", is_flag=True, help="Don't put exact matches in names, fields and tags first.")
@options.with_filters
@options.as_json
@click.option("--table", "form", flag_value="table", help="Print a table: the default on a terminal.")
@click.option("--paths", "form", flag_value="paths", help="Print bare paths: the default in a pipe.")
@click.option("-0", "--null", "form", flag_value="null", help="Print paths that end in NUL, for xargs -0.")
@click.option("--counts", is_flag=True, help="Print how often each tag and topic occurs among the results.")
@click.option("--explain", is_flag=True, help="Show the concepts that the query and each result share.")
@click.option("--kibana", metavar="URL", help="Server: Print a link that opens the results in Discover.")
@options.model
@options.with_index
@click.option("--num-candidates", type=int, metavar="N", help="Server: How widely each shard searches. Default: 1000.")
def search(
    index: Index,
    text: str | None,
    folders: tuple[str, ...],
    patterns: tuple[str, ...],
    k: int | None,
    no_keywords: bool,
    filters: dict[str, Any],
    as_json: bool,
    form: str | None,
    counts: bool,
    explain: bool,
    kibana: str | None,
    **query: Any,
) -> None:
    """Find the images that TEXT describes. With a FOLDER, index what is new there first, and search only it."""
    from crosslens.query.counts import count_labels
    from crosslens.query.ranking import WINDOW, Page
    from crosslens.query.vector import check_query
    from crosslens.store.opening import on_server

    if query["image"] and text and os.path.isdir(text):  # search --image FILE FOLDER
        folders, text = (text, *folders), None
    check_query(text, query["like"] or query["image"])
    k = Page(k if k is not None else WINDOW - query["offset"] if counts else 10, query["offset"], query["min_score"]).k
    server = on_server(index.store, "--kibana") if kibana else None
    if folders:
        _catch_up(index, folders, patterns, text, query, filters)
        filters["folder"] = filters["folder"] or folders
    hits = index.search(text, k, keywords=not no_keywords, **query, **filters)
    if server and kibana:
        from crosslens.query.kibana import discover_link

        link = discover_link(kibana, server.index, [hit.id for hit in hits])
        output.result({"url": link}, link, as_json)
    elif counts:
        _print_counts(count_labels(hits), as_json)
    elif explain and hits:
        _print_explained(hits, index.explain(hits, text, image=query["image"], like=query["like"]), as_json)
    else:
        _print_hits(hits, "json" if as_json else form or ("table" if sys.stdout.isatty() else "paths"))
    if folders and on_terminal() and not index.binding.stored().tagger:
        output.note("Preparing the tags, once. Ctrl-C leaves that to the next run.")
        with suppress(KeyboardInterrupt):
            index.binding.finish_tags()


def _catch_up(
    index: Index,
    folders: tuple[str, ...],
    patterns: tuple[str, ...],
    text: str | None,
    query: dict[str, Any],
    filters: Any,
) -> None:
    """Index the folders, having first refused whatever would make the search fail after all that work."""
    from crosslens.ingest.objects import is_remote
    from crosslens.query.filters import conditions
    from crosslens.query.vector import query_vector

    for folder in folders:
        if not (os.path.isdir(os.path.expanduser(folder)) or is_remote(folder)):
            raise InputError(
                f"There is no folder {folder!r}. Check the path, and put a query of several words in quotes."
            )
    conditions(filters)
    if query["image"] or len(" ".join([text or "", *query["exclude"]]).encode()) > 60:  # a token is a byte or more
        model = index.binding.model(index.store.model())
        query_vector(
            model, text, model.encoder.embed_images([query["image"]]) if query["image"] else None, query["exclude"]
        )
    report = index.add(folders, exclude=patterns, tag=False)
    output.note_skipped(report)
    if not (report.added or report.updated or report.moved or report.unchanged):
        raise InputError(f"There are no readable images in {', '.join(folders)}. Give a folder with photos in it.")
    if report.has_changes:
        output.note(output.summary(report))


def _print_hits(hits: list[Hit], form: str) -> None:
    if not hits:
        output.note("No images match.")
    elif form == "json":
        output.json_lines(hits)
    elif form == "table":
        marks = ["exact" if hit.exact else "" if hit.good else "weak" for hit in hits]
        rows = [
            (h.score, mark, _short(h.path or h.id), ", ".join(h.tags[:5])) for h, mark in zip(hits, marks, strict=True)
        ]
        output.table(("score", "match", "image", "tags"), rows)
    else:
        for name in (hit.path or hit.id for hit in hits):
            click.echo(os.fsencode(f"{name}\0" if form == "null" else f"{output.as_line(name)}\n"), nl=False)


def _print_explained(hits: list[Hit], shared: list[list[Concept]], as_json: bool) -> None:
    def bar(weight: float) -> str:
        return f"{'█' * round(10 * weight):·<10} {weight:.2f}"

    for hit, concepts in zip(hits, shared, strict=True):
        if as_json:
            output.json_lines([vars(hit) | {"concepts": concepts}])
            continue
        click.secho(
            output.printable(f"{hit.score:.3f}  {_short(hit.path or hit.id)}{'  (exact)' * hit.exact}"), bold=True
        )
        for each in concepts:
            click.echo(output.printable(f"       query {bar(each.query)}  image {bar(each.image)}  {each.name}"))
        if not concepts:
            click.echo("       no concept in common")


def _short(path: str) -> str:
    return path.removeprefix(os.getcwd() + os.sep)


def _print_counts(counts: Counts, as_json: bool) -> None:
    if as_json:
        output.json_lines([counts])
        return
    output.note(f"Among {counts.images} results:")
    for heading, counted in (("tag", counts.tags), ("topic", counts.topics)):
        output.table(("images", heading), [(count, name) for name, count in list(counted.items())[:20]])


@command("describe", "dog.jpg --texts captions.txt")
@click.argument("image", type=options.PATH)
@click.option(
    "--texts",
    type=options.PATH,
    metavar="FILE",
    help="The texts to rank, one on each line. Default: the index's captions.",
)
@click.option("-k", metavar="N", default=5, help="How many texts. Default: 5.")
@options.as_json
@options.model
@options.with_index
def describe(index: Index, image: str, texts: str | None, k: int, as_json: bool) -> None:
    """Find the texts that describe IMAGE best."""
    from crosslens.media.tables import read_text

    found = index.describe(image, k, read_text(texts).splitlines() if texts else None)
    output.json_lines(found) if as_json else output.table(("score", "text"), [(d.score, d.text) for d in found])


@command("illustrate", "article.txt -k 3")
@click.argument("file", type=options.PATH)
@click.option("-k", metavar="N", default=5, help="The most images to pick. Default: 5.")
@options.with_filters
@options.as_json
@options.model
@options.with_index
def illustrate(index: Index, file: str, k: int, filters: dict[str, Any], as_json: bool) -> None:
    """Pick an image for each main topic of the text in FILE. With -, the text is read from stdin."""
    from crosslens.media.tables import read_text

    text = sys.stdin.read() if file == "-" else read_text(file)
    found = index.illustrate(text, k, **filters)
    if as_json:
        output.json_lines(
            vars(each.hit) | {n: getattr(each, n) for n in ("topic", "weight", "passage")} for each in found
        )
    else:
        rows = [(each.weight, each.topic, _short(each.hit.path or each.hit.id), each.passage[:70]) for each in found]
        output.table(("weight", "topic", "image", "for"), rows)
