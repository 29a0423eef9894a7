import base64

import pytest

from crosslens import Index
from tests.clients import client
from tests.pictures import draw, encoded, unique

IMAGE, SAID = unique(1), {"id": "sku-1", "name": "front.jpg", "fields": '{"price": 20}'}


@pytest.fixture
def api(plain, tmp_path):
    return client(Index(tmp_path / "index", plain))


@pytest.mark.parametrize(
    "sent",
    [
        {"params": SAID, "content": IMAGE},
        {"data": SAID, "files": {"file": ("x.jpg", IMAGE)}},
        {"params": {"id": "sku-1"}, "files": {"fields": ("blob", SAID["fields"]), "file": ("front.jpg", IMAGE)}},
        {"json": SAID | {"fields": {"price": 20}, "image": base64.b64encode(IMAGE).decode()}},
    ],
    ids=["url", "form", "blob", "json"],
)
def test_an_uploads_id_and_fields_count_wherever_they_are_sent(api, sent):
    hit = api.post("/api/uploads", **sent).json()
    assert (hit["id"], hit["fields"], hit["path"].endswith("_front.jpg")) == ("sku-1", {"price": 20}, True)


@pytest.mark.parametrize(
    ("url", "parts", "message"),
    [
        ("/api/uploads", {"caption": "A dog"}, "no 'caption'"),
        ("/api/uploads?caption=dog", {}, "caption: Extra inputs"),
        ("/api/uploads?id=a", {"id": "b"}, "each give the upload's id"),
        ("/api/uploads", {"fields": "[1]"}, "isn't a JSON object"),
        ("/api/search", {"q": "at night"}, "Put that in the URL"),
    ],
)
def test_nothing_that_is_sent_is_ignored(api, url, parts, message):
    reply = api.post(url, data=parts, files={"file": ("a.jpg", IMAGE)})
    assert (reply.status_code, message in reply.json()["error"]["message"]) == (400, True), reply.text
    assert api.get("/api/status").json()["images"] == 0


@pytest.mark.parametrize("format", ["HEIF", "AVIF", "JPEG", "PNG", "WEBP"])
def test_a_file_that_was_cut_in_half_is_refused(api, tmp_path, format):
    import crosslens.media.images  # noqa: F401  (registers HEIF with Pillow)

    content = encoded(draw(size=(640, 480)), format)
    assert api.post("/api/uploads", content=content[: len(content) // 2]).status_code == 400
    assert not list(tmp_path.glob("index/uploads/*/*"))
    assert api.post("/api/uploads", content=content).status_code == 201


def test_a_file_that_is_too_large_is_named_with_its_size(api):
    reply = api.post("/api/uploads?name=pug.heic", content=b"x", headers={"content-length": str(140 * 2**20)})
    assert (reply.status_code, reply.json()["error"]["message"]) == (
        413,
        "pug.heic is 140.0 MiB, and the limit is 100 MiB.",
    )
