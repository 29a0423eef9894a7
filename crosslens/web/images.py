"""The routes for one image: its record, its pictures, and uploads."""

import hashlib
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from starlette.exceptions import HTTPException

from crosslens.errors import ImageError
from crosslens.media.files import read_file
from crosslens.media.images import THUMBNAIL_SIZE, decode
from crosslens.query.ranking import Hit
from crosslens.store.protocol import Store
from crosslens.web.bodies import DESCRIBED, Image, json_object
from crosslens.web.replies import reply
from crosslens.web.schemas import Text
from crosslens.web.service import Served

router = APIRouter(prefix="/api", tags=["images"])

_UNKNOWN = "The index has no image with that id."


@router.get("/images/{id:path}", response_model=Hit)
async def image(service: Served, id: str) -> Response:
    """One image's row."""
    if not (hit := await service.lookups.run(lambda: service.index.get(id) if id else None)):
        raise HTTPException(404, _UNKNOWN)
    return reply(hit)


@router.get("/thumbnails/{id:path}", response_class=Response, responses={200: {"content": {"image/jpeg": {}}}, 304: {}})
async def thumbnail(
    service: Served, request: Request, id: str, size: Annotated[int, Query(ge=THUMBNAIL_SIZE, le=4096)] = THUMBNAIL_SIZE
) -> Response:
    """An upright JPEG of at most `size` pixels a side. Without its file, an image has only the smallest."""
    lane = service.lookups if size == THUMBNAIL_SIZE else service.pictures
    return await lane.run(lambda: _picture(service.index.store, id, size, request.headers.get("if-none-match", "")))


def _picture(store: Store, id: str, size: int, cached: str) -> Response:
    if not id or not (record := store.lookup([id], ("path", "sha256", "thumbnail")).get(id)):
        raise HTTPException(404, _UNKNOWN)
    headers = {"etag": f'"{record.sha256}-{size}"', "cache-control": "private, max-age=600"}
    if headers["etag"] in cached:
        return Response(None, 304, headers)
    if size == THUMBNAIL_SIZE and record.thumbnail:
        return Response(record.thumbnail, 200, headers, "image/jpeg")
    with suppress(ImageError):
        # Only the very bytes that were indexed: whoever can write to a server's index chooses the path.
        if hashlib.sha256(content := read_file(record.path or "")).hexdigest() == record.sha256:
            return Response(decode(content, size * 3 // 4).thumbnail(size, 85), 200, headers, "image/jpeg")
    if not record.thumbnail:
        raise HTTPException(404, "The image's file isn't on this machine.")
    return Response(record.thumbnail, 200, media_type="image/jpeg")


@router.post("/uploads", response_model=Hit, status_code=201, openapi_extra=DESCRIBED)
async def upload(
    service: Served,
    image: Image,
    name: Annotated[Text, Query(description="The file's name, whose words can be searched")] = "",
    id: Annotated[Text, Query(description="An id of your own. An upload that has it already is replaced.")] = "",
    fields: Annotated[str | None, Query(description='A JSON object, such as {"sku": "A1"}')] = None,
) -> Response:
    """When the reply comes, the image is on disk, tagged and searchable."""
    own = json_object(fields)

    def put() -> Hit | None:
        return service.index.get(service.uploads.put(image.content, name or image.name or "", id or None, own))

    return reply(await service.writes.run(put), 201)


@router.delete("/uploads/{id:path}", status_code=204)
async def delete(service: Served, id: str) -> None:
    """Removes an upload and its file. Other images can't be removed here."""
    if not id or not await service.writes.run(lambda: service.uploads.delete(id)):
        raise HTTPException(404, _UNKNOWN)
