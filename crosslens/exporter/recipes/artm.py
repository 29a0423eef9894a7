"""The `artm` recipe (Smelik and Filchenkov 2016): topics and tags, and no head of its own.

The topic model is `taggers/topic_tagger.py`, which every recipe fits to data with captions. This one fits it to labels
too. With SigLIP, search stays as it is. Encoders that share no space are searched by their topics: `heads/theta.py`.
"""

from crosslens.exporter.recipes.recipe import Recipe

ARTM = Recipe(
    name="artm",
    check_data=lambda data: None,  # the topic model has its own check, for enough images and words
    rounds=lambda examples, topics: [],
    fits_only_topics=True,
)
