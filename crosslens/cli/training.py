"""`train`, `eval` and `export`."""

from typing import Any

import click

from crosslens.cli import options, output


@click.command()
@click.argument("data")
@click.option("--out", required=True, metavar="DIR", help="The model folder to write.")
@click.option("--recipe", type=click.Choice(["auto", "artm"]), default="auto", help="auto is artm.")
@click.option("--topics", type=click.IntRange(2), help="How many. Default: 50, or fewer for few images.")
@click.option(
    "--tagger",
    type=click.Choice(["learned", "nearest"]),
    default="learned",
    help="nearest is the paper's route: the nearest image's topics, then their words.",
)
@click.option("--sparse-phi", type=float, help="How hard to thin each topic's words, below 1. Under 0 smooths.")
@click.option("--sparse-theta", type=float, help="How hard to thin each image's topics, below 1. Under 0 smooths.")
@click.option("--decorrelate", type=float, help="How hard to keep topics from sharing words, below 1.")
@click.option("--stop-words", metavar="FILE", help="More words to leave out, one on each line.")
@click.option("--seed", type=click.IntRange(0), default=0, help="Runs with the same seed and data repeat.")
@options.as_json
@options.model
def train(data: str, out: str, recipe: str, as_json: bool, **arguments: Any) -> None:
    """Learn tags and topics from the captions or labels in DATA."""
    from crosslens.training import train

    report = train(data, out, **{name: value for name, value in arguments.items() if value is not None})
    if as_json:
        output.json_lines([report])
        return
    _print_scores("topic model", {name: report[name] for name in ("artm", "plsa")})
    output.note(f"{report['images']} images, {report['words']} words, {report['topics']} topics.")
    output.note(f"Use it with: crosslens apply {out}")


@click.command("eval")
@click.argument("data")
@click.option("--words", metavar="FILE", help="A table of each image's true tags. Default: its captions' lemmas.")
@click.option("--only", type=click.Choice(["search", "tags"]), help="Measure just one of the two.")
@options.as_json
@options.model
@options.vocabulary
def eval_(data: str, as_json: bool, **arguments: Any) -> None:
    """Measure search in both directions, tags and illustration on DATA."""
    from crosslens.training import evaluate

    scores = evaluate(data, **arguments)
    if as_json:
        output.json_lines([scores])
        return
    _print_scores("search", {name: scores.pop(name) for name in ("text_to_image", "image_to_text") if name in scores})
    for name, row in scores.items():
        _print_scores("", {name: row})


@click.command()
@click.argument("out", metavar="DIR")
@click.option("--model", metavar="NAME|DIR", help="A hub name, a checkpoint or a trained model.")
def export(out: str, model: str | None) -> None:
    """Write a model to DIR: an encoder as ONNX, for a machine without a network; a trained one's Φ and Θ as CSV."""
    from crosslens.training import export

    for file in export(out, model):
        click.echo(output.printable(str(file)))


def _print_scores(heading: str, rows: dict[str, dict[str, Any]]) -> None:
    if rows:
        output.table((heading, *next(iter(rows.values()))), [(name, *row.values()) for name, row in rows.items()])
