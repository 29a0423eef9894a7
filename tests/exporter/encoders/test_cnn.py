"""A timm network as an image encoder."""

import numpy as np
import pytest

from crosslens import CrosslensError, Index, load_model
from crosslens.exporter.loading import checkpoint_of
from tests.pictures import draw, jpeg

CNN = "timm/resnet18.a1_in1k"


def test_a_cnn_gives_timms_own_vectors_and_searches_by_example(shapes, tmp_path):
    import timm

    network = timm.create_model(f"local-dir:{checkpoint_of(CNN)}", pretrained=True, num_classes=0).eval()
    prepare = timm.data.create_transform(**timm.data.resolve_model_data_config(network))
    picture = draw(size=(500, 300))
    expected = network(prepare(picture)[None]).detach().numpy()[0]
    assert load_model(CNN).embed_images([picture])[0] @ expected / np.linalg.norm(expected) > 0.99
    index = Index(tmp_path, CNN)
    index.add(shapes)
    assert index.search(image=jpeg("blue", "triangle"), k=1)[0].path.endswith("IMG_2048.jpg")
    with pytest.raises(CrosslensError, match="reads no text"):
        index.search("a triangle")
    with pytest.raises(CrosslensError, match="Topics come from tags"):
        index.fit_topics(2)
