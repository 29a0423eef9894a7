"""`train`: checks what it is given, and leaves the work to `recipe`."""

from pathlib import Path
from typing import Any, Literal

from crosslens.errors import InputError, needs_extra
from crosslens.exporter import output_folders
from crosslens.exporter.datasets import read_dataset
from crosslens.exporter.encoders import choosing
from crosslens.exporter.loading import PathLike
from crosslens.media.tables import read_text
from crosslens.model.model import Model
from crosslens.model.tower import Precision

RECIPES = ("auto", "artm", "cmscr", "stacking", "cca", "dcca")


def train(
    data: PathLike,
    out: PathLike,
    *,
    recipe: str = "auto",
    model: PathLike | Model | None = None,
    image_encoder: PathLike | None = None,
    text_encoder: PathLike | None = None,
    fine_tune: int = 0,
    precision: Precision = "int8",
    topics: int | None = None,
    tagger: Literal["learned", "nearest"] = "learned",
    stop_words: PathLike | None = None,
    seed: int = 0,
    **strengths: float,
) -> dict[str, Any]:
    """Learn a head and a tagger from captions, labels or ready features. Writes the folder `out`, returns the report.

    fine_tune: epochs for a timm `image_encoder`. strengths: `sparse_phi`, `sparse_theta` and `decorrelate`.
    """
    with needs_extra("train"):
        from crosslens.exporter import preparing
        from crosslens.exporter.heads.methods import check_data
        from crosslens.exporter.recipe import Recipe
        from crosslens.exporter.taggers.artm import Regularisers

    if recipe not in RECIPES or tagger not in ("learned", "nearest"):
        raise InputError(f"Choose a recipe among {', '.join(RECIPES)}, and the tagger learned or nearest.")
    if model and image_encoder:
        raise InputError("--model and --image-encoder both name the image encoder. Give one.")
    stopped = read_text(Path(stop_words)).lower().replace(",", " ").split() if stop_words else []
    folder, dataset = output_folders.writable(out), read_dataset(data)
    plan = Recipe(recipe, folder.name, topics, tagger, Regularisers(**strengths), stopped, seed)
    is_ready, labels = dataset.image_features is not None, len({name for own in dataset.labels for name in own})
    if is_ready and (recipe == "artm" or model or image_encoder or text_encoder or fine_tune):
        raise InputError(f"{dataset.name} holds only features, and artm and encoders need the images. Give those.")
    if plan.learns_words(dataset):
        plan.check_words(dataset)
    has_texts = is_ready or any(dataset.captions)
    if recipe != "artm" and (has_texts or not plan.learns_words(dataset)):
        check_data(recipe, len(dataset.images), labels, has_texts, not (is_ready or image_encoder or text_encoder))
    if recipe in ("cmscr", "dcca") or (recipe == "stacking" and has_texts):
        from crosslens.exporter.heads import dcca  # noqa: F401  (a missing extra shows before the long work)

    if is_ready:
        return plan.run(preparing.ready(dataset, seed), folder)
    encoder = model.encoder if isinstance(model, Model) else choosing.image_encoder(image_encoder or model, precision)
    if fine_tune and (encoder.reads_text or labels < 2):
        raise InputError("Fine-tuning needs labels and a timm network. Add --image-encoder resnet50, or leave it out.")
    use_captions = recipe != "artm" or bool(text_encoder) or not encoder.reads_text
    return plan.run(preparing.embedded(dataset, encoder, text_encoder, fine_tune, seed, use_captions), folder)
