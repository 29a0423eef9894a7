"""The `cca` recipe: a head by ridge canonical correlation analysis, from captions or the labels' names."""

from functools import partial

from crosslens.exporter.heads.cca import cca
from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.recipes.correlation import check_correlation_data, correlation_method
from crosslens.exporter.recipes.recipe import Recipe


def fit_cca(examples: Examples, seed: int) -> Space:
    """The space of the canonical components. Nothing in it is random."""
    return cca(examples.images, examples.texts, examples.image_of_text).space(examples.images, examples.texts)


CCA_METHOD = correlation_method("CCA", fit_cca)

CCA = Recipe(
    name="cca",
    check_data=partial(check_correlation_data, recipe="cca"),
    rounds=lambda examples, topics: [[CCA_METHOD]],
)
