"""EM against BigARTM on the same cores, on made-up corpora of the paper's size: 21,000 × 6,000 × 50.

BigARTM needs an environment of its own:

    python3.11 -m venv /tmp/bigartm
    /tmp/bigartm/bin/pip install bigartm10 'protobuf<3.21' 'numpy<2' pandas scipy tqdm packaging six
    python benchmarks/topics.py /tmp/bigartm/bin/python

Both maximise the plain likelihood, and neither's import or loading of the corpus is timed.
"""

import argparse
import subprocess
import tempfile

import numpy as np
from harness import row, stopwatch
from scipy import sparse

from crosslens.base.parallel import cores
from crosslens.exporter.taggers import artm

DOCUMENTS, WORDS, TOPICS = 21_000, 6_000, 50

# It stops once a pass gains less than 1%. Its score trails by a pass, so the last pass isn't counted in its time.
BIGARTM = """
import sys, time, artm, scipy.sparse
n = scipy.sparse.load_npz("corpus.npz")
words = {word: str(word) for word in range(n.shape[1])}
batches = artm.BatchVectorizer(data_format="bow_n_wd", n_wd=n.T.tocsr(), vocabulary=words)
score = artm.PerplexityScore(name="p", dictionary=batches.dictionary)
model = artm.ARTM(num_topics=50, dictionary=batches.dictionary, num_processors=int(sys.argv[1]), seed=1, scores=[score])
start, seen = time.perf_counter(), []
while len(seen) < 4 or seen[-1] < 0.99 * seen[-2]:
    seconds = time.perf_counter() - start
    model.fit_offline(batches, 1)
    seen.append(model.score_tracker["p"].last_value)
print(seconds, seen[-1])
"""


def corpus(seed, alpha, beta, documents=DOCUMENTS):
    """LDA's own story, with Zipf's law on the words and forty of them a document."""
    random = np.random.default_rng(seed)
    phi = random.gamma(beta, 1, (TOPICS, WORDS)) / (np.arange(WORDS) + 10)
    lengths = random.multinomial(random.poisson(40, documents), random.dirichlet([alpha] * TOPICS, documents))
    rows = np.concatenate([np.repeat(np.arange(documents, dtype=np.int32), column) for column in lengths.T])
    words = [
        random.choice(WORDS, total, p=topic / topic.sum()) for total, topic in zip(lengths.sum(0), phi, strict=True)
    ]
    return sparse.csr_array((np.ones(len(rows)), (rows, np.concatenate(words).astype(np.int32))), (documents, WORDS))


def until(n, perplexity):
    """The seconds until EM is within 1% of a perplexity, found by allowing it more and more passes."""
    for passes in range(2, 60):
        seconds, model = stopwatch(artm.fit, n, TOPICS, artm.PLSA, most_passes=passes)
        if artm.perplexity(n, model) <= 1.01 * perplexity:
            return seconds
    return float("inf")


if __name__ == "__main__":
    options = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    options.add_argument("python", help="an interpreter that has BigARTM")
    python = options.parse_args().python
    artm.fit(corpus(0, 0.1, 0.1, 500), TOPICS, artm.PLSA)  # compiles
    row("α, β", "BigARTM, s", "perplexity", "to within 1%, s", "ratio", "to its own end, s", "perplexity")
    for seed, alpha, beta in [(10, 0.03, 0.02), (11, 0.1, 0.05), (12, 0.2, 0.1)]:
        n = corpus(seed, alpha, beta)
        with tempfile.TemporaryDirectory() as scratch:
            sparse.save_npz(f"{scratch}/corpus.npz", sparse.csr_matrix(n))
            peer = subprocess.run([python, "-c", BIGARTM, str(cores())], cwd=scratch, capture_output=True, check=True)
        theirs, perplexity = map(float, peer.stdout.split()[-2:])
        ours, (whole, model) = until(n, perplexity), stopwatch(artm.fit, n, TOPICS, artm.PLSA)
        row(f"{alpha}, {beta}", theirs, perplexity, ours, theirs / ours, whole, artm.perplexity(n, model))
    row(
        "Ten times the documents, to its own end, s",
        stopwatch(artm.fit, corpus(11, 0.1, 0.05, 10 * DOCUMENTS), TOPICS, artm.PLSA)[0],
    )
