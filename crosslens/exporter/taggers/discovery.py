"""Topics without captions: ARTM on the words that a tagger gives the images of an index."""

import numpy as np
from scipy.sparse import csr_array

from crosslens.base.progress import progress
from crosslens.base.sequences import batches
from crosslens.exporter.taggers import artm
from crosslens.exporter.taggers.topics import as_topics
from crosslens.model.tagger import Tagger
from crosslens.model.topics import pseudo_documents
from crosslens.store.protocol import Store

_MOST_DOCUMENTS = 100_000  # more don't change the topics


def discover_topics(store: Store, tagger: Tagger, count: int | None, seed: int) -> Tagger:
    """The same tagger, with topics that are fitted to this index."""
    # By content, so that the sample and its order are the same in every store, and copies count once.
    ids = {record.sha256 or "": record.id for record in store.scan((), ["sha256"])}
    sample = [ids[sha256] for sha256 in sorted(ids)[:_MOST_DOCUMENTS]]
    artm.topic_count(len(sample), count)  # refuses too few images before the long work
    parts = []
    for batch in batches(progress(sample, "Reading features", "images"), 500):
        found = store.lookup(batch, ["features"])
        features = np.array([found[id].features for id in batch if id in found])
        parts.append((features, *pseudo_documents(tagger.scores(features)[0])))
    features, words, counts = map(np.concatenate, zip(*parts, strict=True))
    # A sparse matrix of (images, words), in which every row has the same number of entries.
    starts = np.arange(0, words.size + 1, words.shape[1], dtype=np.int32)
    entries = (counts.ravel() + 1e-9, words.ravel().astype(np.int32), starts)
    weights, idf = artm.tf_idf(csr_array(entries, (len(words), len(tagger.words))))
    topics = artm.topic_count(len(words), count, len(np.unique(words)))
    model = artm.fit(weights, topics, artm.Regularisers(), seed, artm.visual_start(weights, features, topics, seed))
    return tagger.with_topics(as_topics(tagger, model.phi, idf, learned=False))
