"""A trained space as a head's folder, and a classifier as a tagger."""

import hashlib
import json
import shutil
from dataclasses import asdict
from pathlib import Path

from crosslens.base.identity import EncoderId, HeadId
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import Space, Stage, serialize
from crosslens.model import head
from crosslens.model.tagger import Tagger


def write_head(
    name: str, space: Space, examples: Examples, text_encoder: EncoderId, carried: Path | None, folder: Path
) -> HeadId:
    """Write a space as a head into the new `folder`, and return the head's id.

    carried: the folder of a text encoder to include, since no hub has it in this form.
    """
    folder.mkdir()
    for side, width in (("image", examples.images.shape[1]), ("text", text_encoder.dimensions)):
        outputs = {"vector": getattr(space, side)}
        if space.concepts:
            outputs["concepts"] = getattr(space.concepts, side)
        (folder / f"{side}.onnx").write_bytes(serialize(outputs, width))
    if carried:
        shutil.copytree(carried, folder / head.TEXT_ENCODER)
    concepts = space.concepts.names if space.concepts else []
    (folder / head.FILE).write_text(
        json.dumps({"name": name, "concepts": concepts, "text_encoder": asdict(text_encoder)})
    )
    return HeadId(head.content_hash(head.pack(folder)), space.image(examples.images[:1]).shape[1])


def label_tagger(name: str, labels: list[str], probabilities: Stage) -> Tagger:
    """A tagger whose words are the labels, from a classifier that gives their probabilities."""
    graph = serialize({"words": probabilities})
    id = hashlib.sha256(graph + repr(labels).encode()).hexdigest()[:12]
    return Tagger(id, name, labels, graph, 0.5, [[] for _ in labels])
