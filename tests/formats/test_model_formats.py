"""What each released format of a model looks like on disk. The folders here never change: a new format adds its own.

They have no weights, and nothing here needs the encoder that `model-3` names.

- `encoder-3`: an image's vector is its mean colour.
- `model-3`: the tagger reads a vector's first two numbers and its last as the scores of "dog", "puppy" and "snow". The
  head repeats the first two as concepts.
"""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from crosslens import CrosslensError, export, load_model
from crosslens.model import head
from crosslens.model.text_encoders import open_text_encoder

HERE = Path(__file__).parent
AXES = np.eye(768, dtype=np.float32)


def test_an_encoder_of_format_3_opens():
    images = [Image.new("RGB", (20, 9), colour) for colour in ("red", "#003040")]
    vectors = load_model(HERE / "encoder-3").embed_images(images)
    np.testing.assert_allclose(vectors, [[1, 0, 0], [0, 0.6, 0.8]], atol=1e-6)


def test_a_trained_model_of_format_3_has_its_tags_and_topics(tmp_path):
    tagger = load_model(HERE / "model-3").tagger
    taggings = tagger.tag(np.array([AXES[0] + AXES[1], AXES[-1]]))
    assert [[tag.word for tag in each.tags] for each in taggings] == [["dog"], ["snow"]]
    assert [[topic.name for topic in each.topics] for each in taggings] == [["dog puppy"], ["snow"]]
    assert tagger.topics.of_text("Dogs!").tolist() == [1, 0]
    phi, theta = (file.read_text() for file in export(tmp_path, HERE / "model-3"))
    assert phi == "word,dog puppy,snow\ndog,0.5,0\npuppy,0.5,0\nsnow,0,1\n"
    assert theta == "image,dog puppy,snow\na.jpg,1,0\nb.jpg,0,1\n"


def test_a_trained_model_of_format_3_has_its_head():
    model = load_model(HERE / "model-3")
    assert (model.encoder_id.name, model.id.dimensions) == ("google/siglip2-base-patch16-224", 772)
    assert head.content_hash(model.head.packed) == model.head.id.id
    assert model.head.concepts == ["dog", "puppy"]
    assert model.head.weights("image", AXES[:2]).tolist() == [[1, 0], [0, 1]]
    cosines = model.vectors("text", AXES[:1]) @ model.vectors("image", AXES[:2]).T
    np.testing.assert_allclose(cosines, [[(0.91**0.5 + 2 * 0.3) / 5**0.5, 0]], atol=1e-6)


@pytest.mark.parametrize(
    ("format", "advice"), [(1, "Train or export it again"), (2, "Train or export it again"), (4, "Upgrade crosslens")]
)
def test_any_other_format_is_refused(tmp_path, format, advice):
    message = f"has format {format}, .*{advice}"
    for name in ("encoder-3", "model-3"):
        file = shutil.copytree(HERE / name, tmp_path / name) / "manifest.json"
        file.write_text(json.dumps(json.loads(file.read_text()) | {"format": format}))
        with pytest.raises(CrosslensError, match=message):
            load_model(file.parent)
    (tmp_path / "text.json").write_text(json.dumps({"format": format}))
    with pytest.raises(CrosslensError, match=message):
        open_text_encoder(tmp_path)
