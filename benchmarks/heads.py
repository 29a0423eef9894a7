"""What training gains, through the public API, and kNN recall with a head attached."""

import csv
import shutil
import sys
import tempfile
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from harness import CROSSLENS, exact, filled, mixed, parser, recall, row, stopwatch, timed

from crosslens import Index, evaluate, load_model, train
from crosslens.exporter.datasets import read_dataset
from crosslens.exporter.feature_cache import image_features
from crosslens.store.protocol import Query

sys.path.insert(0, str(Path(__file__).parents[1]))
from scripts.search_server import Server


def search(data, model=None):
    """Percentages, by direction and measure."""
    scores = evaluate(data, model=model, only="search")
    return [{name: round(100 * share, 1) for name, share in each.items()} for each in scores.values()]


def eurosat(data, scratch):
    """Training on labels: its gain and its time, its harm to other searches, and its gain from ten images a label."""
    tiles, model = read_dataset(data / "eurosat/train"), scratch / "eurosat"
    encoder = load_model().encoder
    image_features(tiles, encoder)  # fills the cache, so that training is timed without embedding
    embedding = stopwatch(encoder.embed_images, tiles.images[:100])[0] * len(tiles.images) / 100
    run = timed(*CROSSLENS, "train", data / "eurosat/train", "--out", model)
    row("EuroSAT, MAP before and after", *(search(data / "eurosat/dev", each)[0]["map"] for each in (None, model)))
    row("  training and embedding, s", run.seconds, embedding)
    row(
        "  Flickr8k recall@1 before and after",
        *(search(data / "flickr8k/dev.csv", m)[0]["recall@1"] for m in (None, model)),
    )
    labels, draws = np.ravel(tiles.labels), []
    for random in map(np.random.default_rng, range(5)):
        drawn = [n for label in np.unique(labels) for n in random.choice(np.flatnonzero(labels == label), 10, False)]
        with (scratch / "few.csv").open("w") as file:
            csv.writer(file).writerows([("image", "label"), *((tiles.images[n], labels[n]) for n in drawn)])
        train(scratch / "few.csv", scratch / "few")
        draws.append(search(data / "eurosat/dev", scratch / "few")[0]["map"])
    row("  from 10 images a label", float(np.mean(draws)), draws)


def flickr(data, scratch):
    """The gain from training on captions."""
    seconds, report = stopwatch(train, data / "flickr8k/train.csv", scratch / "flickr")
    row("Flickr8k, untrained", *search(data / "flickr8k/dev.csv"))
    row(f"  auto kept {report['kept']} in {seconds:.0f} s", *search(data / "flickr8k/dev.csv", scratch / "flickr"))


def wikipedia(data, scratch):
    """Training on ready features."""
    report = train(data / "wikipedia/train.npz", scratch / "wikipedia")
    row(f"Wikipedia, auto kept {report['kept']}", *search(data / "wikipedia/test.npz", scratch / "wikipedia"))


def papers(data, scratch):
    """The papers' encoders under each correlation recipe, measured by `evaluate` and through an index."""
    dev, photos = data / "flickr8k/dev.csv", scratch / "photos"
    photos.mkdir()
    sample = read_dataset(dev).subset(list(range(50)))
    for image in sample.images:
        shutil.copy(image, photos)
    for recipe in ("cca", "dcca", "cmscr"):
        options = {"recipe": recipe, "image_encoder": "resnet50", "text_encoder": "word2vec"}
        seconds = stopwatch(train, data / "flickr8k/train.csv", scratch / recipe, **options)[0]
        index = Index(scratch / f"{recipe}.index", scratch / recipe)
        index.add(photos)
        firsts = [Path(index.search(captions[0], 1)[0].path).name for captions in sample.captions]
        right = sum(first == Path(image).name for first, image in zip(firsts, sample.images, strict=True))
        row(
            f"ResNet-50, Word2Vec, {recipe}, {seconds:.0f} s",
            search(dev, scratch / recipe)[0],
            f"{right} of 50 indexed",
        )


def knn(data, scratch, count=30_000):
    """Tiles and photos in one index, under the EuroSAT model. Label queries crowd thousands of hits together."""
    if not (scratch / "eurosat").exists():
        train(data / "eurosat/train", scratch / "eurosat")
    model, sets = load_model(scratch / "eurosat"), ("eurosat/dev", "flickr8k/dev.csv")
    (tiles, real_tiles), (photos, real_photos) = (image_features(read_dataset(data / s), model.encoder) for s in sets)
    features = np.vstack([mixed(real_tiles, count // 2), mixed(real_photos, count // 2)])
    names = [f"{start}{name}" for name in np.unique(tiles.labels) for start in ("", "a ", "the ")]
    queries = [model.embed_texts(texts) for texts in (names, [each[0] for each in photos.captions[:50]])]
    truths = [exact(model.vectors("image", features).astype(np.float16), each) for each in queries]
    for kind in ("embedded", "elasticsearch-9", "opensearch"):
        with nullcontext() if kind == "embedded" else Server(kind) as server:
            index = Index(f"{server.url}/heads" if server else scratch / "knn.index", model)
            filled(index, features)

            def nearest(vector, store=index.store):
                return [
                    each.id
                    for each, _ in store.nearest(Query(model.encoder_id, vector, 10, model.head.id), [()], ())[0]
                ]

            row(
                f"{kind}: ms and recall for labels, and captions",
                *(x for q, t in zip(queries, truths, strict=True) for x in recall(nearest, q, t)),
            )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (eurosat, flickr, wikipedia, papers, knn)}
    options = parser(__doc__)
    options.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name:
        for part in arguments.only:
            parts[part](arguments.data, Path(name))
