"""The two papers' comparisons, on Wikipedia's features."""

from functools import partial

from harness import parser, row

from crosslens.exporter.datasets import read_dataset
from crosslens.exporter.heads import classifiers, methods
from crosslens.exporter.heads.labels import classified, distilled
from crosslens.exporter.heads.ranksvm import concept_space
from crosslens.exporter.heads.stacking import LEARNERS, stacked_classifier
from crosslens.exporter.heads.validation import by_task, outcomes
from crosslens.exporter.metrics import retrieval
from crosslens.exporter.preparing import ready

cmc_dcca = partial(methods.deep_correlation, linear_first=True)
METHODS = {
    "CCA": methods.searchable(methods.correlation),
    "DCCA": methods.searchable(methods.deep_correlation),
    "CMC-DCCA": methods.searchable(cmc_dcca),
    "CMSCR": methods.searchable(cmc_dcca, lambda examples, seed: concept_space(examples, None, seed)),
    "SCM": methods.searchable(methods.correlation, partial(classified, classifier=classifiers.logistic)),
    **{f"DCCA, {name}": partial(methods.stacking, **{name: learner}) for name, learner in LEARNERS.items()},
    "DCCA, stacking": methods.stacking,
    "Stacking alone": partial(classified, classifier=stacked_classifier),
    "Kernel, as auto has it": partial(distilled, classifier=classifiers.kernel_classifier),
}

if __name__ == "__main__":
    data = parser(__doc__).parse_args().data / "wikipedia"
    fit, test = (ready(read_dataset(data / f"{name}.npz"), 0).examples for name in ("train", "test"))
    row("", "image to text", "text to image", "mean", "mean at 50", "accuracy on images", "on texts")
    for name, method in METHODS.items():
        space = method(fit, 0)
        to_image, to_text = map(retrieval, by_task(outcomes(space, test)).values())
        shares = [
            to_text["map"],
            to_image["map"],
            *((to_text[each] + to_image[each]) / 2 for each in ("map", "map@50")),
        ]
        if (concepts := space.concepts) and concepts.names == test.names:
            guesses = (concepts.image(test.images), concepts.text(test.texts))
            shares += [(each.argmax(1) == test.labels.argmax(1)).mean() for each in guesses]
        row(name, *(f"{100 * share:.1f}" for share in shares))
