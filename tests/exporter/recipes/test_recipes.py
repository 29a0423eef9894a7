"""What each recipe states: its name, the data and extras that it needs, and the methods that it tries."""

from dataclasses import replace

import numpy as np
import pytest

from crosslens import CrosslensError
from crosslens.cli import main
from crosslens.exporter.recipes import RECIPES
from crosslens.exporter.recipes.recipe import DataSummary
from tests.exporter.paired_features import paired

LABELS = DataSummary(images=48, labels=2, has_texts=False, shares_space=True)
CAPTIONS = DataSummary(images=48, labels=0, has_texts=True, shares_space=True)
BOTH = replace(LABELS, has_texts=True)


def test_the_command_offers_exactly_the_recipes_that_exist():
    (option,) = (each for each in main.commands["train"].params if each.name == "recipe")
    assert list(option.type.choices) == list(RECIPES)


@pytest.mark.parametrize(
    ("data", "message", "refused_by"),
    [
        (LABELS, None, ""),
        (BOTH, None, ""),
        (CAPTIONS, "needs labels", "stacking"),
        (replace(LABELS, labels=1), "same label", "auto cmscr stacking cca dcca"),
        (replace(BOTH, labels=1), "same label", "stacking"),
        (replace(LABELS, images=47), "47 images are too few", "cmscr cca dcca"),
        (replace(BOTH, images=47), "47 images are too few", "cmscr stacking cca dcca"),
        (replace(CAPTIONS, images=47, shares_space=False), "too few|needs labels", "auto cmscr stacking cca dcca"),
    ],
)
def test_a_recipe_refuses_what_it_cannot_learn_from(data, message, refused_by):
    for name, recipe in RECIPES.items():
        if name in refused_by.split():
            with pytest.raises(CrosslensError, match=message):
                recipe.check_data(data)
        else:
            recipe.check_data(data)


@pytest.mark.parametrize(("data", "expected"), [(LABELS, {"cmscr", "dcca"}), (BOTH, {"cmscr", "dcca", "stacking"})])
def test_torch_is_needed_only_for_dcca(data, expected):
    assert {name for name, recipe in RECIPES.items() if recipe.needs_torch(data)} == expected


def test_auto_tries_captions_and_then_labels_as_far_as_the_data_allows():
    def tried(examples):
        return [[method.name for method in methods] for methods in RECIPES["auto"].rounds(examples, None)]

    ready = paired(90)
    embedded = replace(ready, label_vectors=np.eye(3, 8), shares_space=True)
    by_label = ["kernel and logistic", "kernel", "stacking"]
    assert tried(ready) == [by_label]
    assert tried(embedded) == [["contrastive", "CCA"], by_label]
    assert tried(embedded.subset(np.arange(23))) == [by_label[:2]]
