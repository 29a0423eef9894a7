"""A space with a dimension for each label, in which the cosine is the chance that an image and a text agree."""

from dataclasses import replace

import numpy as np

from crosslens.exporter.graph import Graph
from crosslens.exporter.heads.classifiers import Classifier
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.joining import cosines_to, familiarity, gated, padded, ramp
from crosslens.exporter.heads.stage import UNIT, Concepts, Space, Stage, combined, operator


def classified(examples: Examples, seed: int, classifier: Classifier) -> Space:
    """One classifier for each side. Where the encoders share a space, the labels' names are text side enough."""
    if not len(examples.texts) or (examples.is_shared and examples.name_vectors is not None):
        return label_space(examples, classifier(examples.images, examples.labels, seed), None)
    text = classifier(examples.texts, examples.labels[examples.owners], seed)
    return label_space(examples, classifier(examples.images, examples.labels, seed), text)


def distilled(examples: Examples, seed: int, classifier: Classifier) -> Space:
    """The image side learns half from the labels and half from what each image's texts say, which is less noisy."""
    text = classifier(examples.texts, examples.labels[examples.owners], seed)
    said, counts = examples.labels.astype(np.float32), np.bincount(examples.owners, minlength=len(examples.images))
    np.add.at(said, examples.owners, text(examples.texts) / counts[examples.owners, None])
    return label_space(examples, classifier(examples.images, said / (1 + (counts[:, None] > 0)), seed), text)


def label_space(examples: Examples, image: Stage, text: Stage | None) -> Space:
    """From each side's label probabilities. A text that is near a label's name means that label."""
    if examples.is_shared and examples.ordinary is not None:  # an image unlike all that were labelled has no label
        image = gated(
            image,
            familiarity(examples.images, examples.labels.argmax(1), 0.0, examples.family.labels.familiar_image_cosine),
        )
    if examples.name_vectors is not None and examples.ordinary is not None:
        cosines = cosines_to(examples.name_vectors, examples.ordinary)
        # By inverse distance, so that a name itself means only its label, however alike the names are.
        distances = Stage(lambda g, x: g("Log", g("Max", g("Sub", 1.0, x), 1e-4)))
        named = (
            cosines.then(distances)
            .then(operator("Mul", -examples.family.labels.name_sharpness))
            .then(operator("Softmax"))
            .then(UNIT)
        )
        if text:
            is_name = cosines.then(ramp(*examples.family.labels.same_name_cosines))
            rest = gated(text, is_name.then(Stage(lambda g, x: g("Sub", 1.0, x))))
            if examples.is_shared:
                rest = gated(rest, caption_familiarity(examples))
            text = combined("Add", gated(named, is_name), rest)
        else:
            text = gated(named, _about_a_label(examples, cosines)) if examples.is_shared else named
    assert text
    searched = image if len(examples.texts) and not examples.is_shared else image.then(Stage(_spread))
    most = float(examples.labels.sum(1).max()) ** -0.5
    space = Space(searched.then(operator("Mul", most)).then(padded(0)), text.then(padded(1)))
    if examples.is_shared and examples.ordinary is not None:  # joined to the features, which give a query its length
        space = replace(space, text=text.then(operator("Pad", [0, 0, 0, 2])))
    return replace(space, concepts=Concepts(examples.names, image, text))


def _about_a_label(examples: Examples, cosines: Stage) -> Stage:
    """From 0 to 1. "A dog in a forest" is more about a dog than about the label "forest"."""
    assert examples.ordinary is not None
    if examples.subjects is not None and len(
        others := examples.subjects[cosines(examples.subjects).max(1) < examples.family.labels.unrelated_cosine]
    ):
        cosines = combined(
            "Sub",
            cosines,
            cosines_to(others, examples.ordinary).then(
                ramp(examples.family.labels.mention_cosine, 1 + examples.family.labels.mention_cosine)
            ),
        )
    return cosines.then(ramp(examples.family.labels.mention_cosine, examples.family.labels.synonym_cosine)).then(
        operator("Pow", 1.5)
    )


def _spread(g: Graph, p: str) -> str:
    """√p / (√p + √(1 − p)). For a query of one label any rising function ranks alike, and this one keeps the nearly
    sure apart in a quantised vector."""
    root = g("Sqrt", p)
    return g("Div", root, g("Add", root, g("Sqrt", g("Relu", g("Sub", 1.0, p)))))


def caption_familiarity(examples: Examples) -> Stage:
    assert examples.ordinary is not None
    return familiarity(
        examples.texts, examples.owners, examples.ordinary, examples.family.labels.familiar_caption_cosine
    )
