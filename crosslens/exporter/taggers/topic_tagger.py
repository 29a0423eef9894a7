"""The tagger for data with captions: ARTM finds topics in the words, and a graph predicts both from an image."""

import hashlib
from dataclasses import dataclass, replace
from typing import Any, Literal

from crosslens.base.arrays import Array
from crosslens.exporter.taggers import artm
from crosslens.exporter.taggers.corpus import Corpus
from crosslens.exporter.taggers.learned import learned_graph
from crosslens.exporter.taggers.nearest import nearest_graph
from crosslens.exporter.taggers.topics import as_topics
from crosslens.exporter.taggers.vocabulary import built_in
from crosslens.exporter.taggers.zero_shot import commoner_synonyms
from crosslens.model.families import TagLevels
from crosslens.model.tagger import Tagger

TaggerKind = Literal["learned", "nearest"]  # each is the module of that name

_CONFIDENT = {"learned": 0.45, "nearest": 0.6}  # the score from which a tag is shown


@dataclass(frozen=True)
class TopicTagger:
    """A tagger with topics, and what its training found out besides."""

    tagger: Tagger
    theta: Array  # (images, topics): the topics of the training images
    report: dict[str, Any]  # the topic model's measures, beside those of plain PLSA from the same start


def fit_topic_tagger(
    *,
    name: str,
    corpus: Corpus,
    features: Array,
    word_vectors: Array,
    topics: int,
    kind: TaggerKind,
    regularisers: artm.Regularisers,
    levels: TagLevels,
    seed: int,
) -> TopicTagger:
    """Fit the topics to the corpus, and then the tagger to the images.

    features: (images, d). word_vectors: (words, d), in the same space, or zeros where the encoders share none.
    """
    weights, idf = artm.tf_idf(corpus.counts)
    start = artm.visual_start(weights, features, topics, seed)
    model = artm.fit(weights, topics, regularisers, seed, start)
    if kind == "learned":
        graph = learned_graph(features, corpus.counts, model.theta, word_vectors, seed)
    else:
        graph = nearest_graph(features, corpus.counts, model, idf)

    centred = word_vectors - word_vectors.mean(0)
    frequency = (corpus.counts > 0).sum(0)
    hidden_by = commoner_synonyms(corpus.words, centred, frequency, built_in().synonyms, levels.synonym_cosine)
    id = hashlib.sha256(graph + model.phi.tobytes() + repr(corpus.words).encode()).hexdigest()[:12]
    tagger = Tagger(id, name, corpus.words, graph, _CONFIDENT[kind], hidden_by)
    tagger = replace(tagger, topics=as_topics(tagger, model.phi, idf, learned=True))

    report = {
        "images": len(features),
        "words": len(corpus.words),
        "topics": model.phi.shape[1],
        "artm": artm.quality(weights, model),
        "plsa": artm.quality(weights, artm.fit(weights, topics, artm.PLSA, seed, start)),
    }
    return TopicTagger(tagger, model.theta, report)
