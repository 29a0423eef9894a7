"""The `dcca` recipe: a head by deep CCA, from captions or the labels' names."""

from functools import partial

from crosslens.exporter.heads.examples import Examples
from crosslens.exporter.heads.stage import Space
from crosslens.exporter.recipes.correlation import check_correlation_data, correlation_method
from crosslens.exporter.recipes.recipe import Recipe


def fit_dcca(examples: Examples, seed: int, linear_first: bool = False) -> Space:
    """The space of two networks whose outputs correlate. With `linear_first`, that is CMC-DCCA."""
    from crosslens.exporter.heads.dcca import dcca  # here, since it imports torch

    return dcca(examples, seed, linear_first)


DCCA_METHOD = correlation_method("DCCA", fit_dcca)

DCCA = Recipe(
    name="dcca",
    check_data=partial(check_correlation_data, recipe="dcca"),
    rounds=lambda examples, topics: [[DCCA_METHOD]],
    needs_torch=lambda data: True,
)
