"""The `artm` recipe: topics from captions, and a tagger from image features to their words."""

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
from crosslens.model.tagger import Tagger

Route = Literal["learned", "nearest"]

_CONFIDENT = {"learned": 0.45, "nearest": 0.6}


@dataclass(frozen=True)
class Trained:
    tagger: Tagger
    theta: Array  # (images, topics)
    report: dict[str, Any]


def train_artm(
    name: str,
    corpus: Corpus,
    features: Array,
    word_vectors: Array,
    topics: int,
    route: Route,
    regularisers: artm.Regularisers,
    seed: int,
    synonym_cosine: float,
) -> Trained:
    weights, idf = artm.tf_idf(corpus.counts)
    start = artm.visual_start(weights, features, topics, seed)
    model = artm.fit(weights, topics, regularisers, seed, start)
    if route == "learned":
        graph = learned_graph(features, corpus.counts, model.theta, word_vectors, seed)
    else:
        graph = nearest_graph(features, corpus.counts, model, idf)
    frequency = (corpus.counts > 0).sum(0)
    hidden_by = commoner_synonyms(
        corpus.words, word_vectors - word_vectors.mean(0), frequency, built_in().synonyms, synonym_cosine
    )
    id = hashlib.sha256(graph + model.phi.tobytes() + repr(corpus.words).encode()).hexdigest()[:12]
    tagger = Tagger(id, name, corpus.words, graph, _CONFIDENT[route], hidden_by)
    report = {
        "images": len(features),
        "words": len(corpus.words),
        "topics": model.phi.shape[1],
        "artm": artm.quality(weights, model),
        "plsa": artm.quality(weights, artm.fit(weights, topics, artm.PLSA, seed, start)),
    }
    return Trained(replace(tagger, topics=as_topics(tagger, model.phi, idf, learned=True)), model.theta, report)
