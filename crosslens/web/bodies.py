"""An image in a request: as the body itself, as a form's file, or as base64 in JSON."""

import base64
import json
from dataclasses import dataclass, field
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from crosslens.errors import InputError, reason
from crosslens.web.options import MOST_IMAGE_BODY

_BINARY = {"type": "string", "format": "binary"}
_BASE64 = {"type": "string", "format": "byte"}
DESCRIBED = {
    "requestBody": {
        "required": True,
        "content": {
            "application/octet-stream": {"schema": _BINARY},
            "multipart/form-data": {
                "schema": {"type": "object", "properties": {"file": _BINARY}, "required": ["file"]}
            },
            "application/json": {"schema": {"type": "object", "properties": {"image": _BASE64}, "required": ["image"]}},
        },
    }
}


@dataclass(frozen=True)
class Sent:
    """An image as it was sent, with the other parts of its form or keys of its JSON."""

    content: bytes
    file_name: str = ""
    parts: dict[str, str] = field(default_factory=dict)


async def _image_with_parts(request: Request) -> Sent:
    request.state.most_body = MOST_IMAGE_BODY
    kind = request.headers.get("content-type", "").lower()
    try:
        if kind.startswith("multipart/form-data"):
            return await _from_form(request)
        body = await request.body()
        return _from_json(body) if kind.startswith("application/json") else Sent(body)
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ClientDisconnect) as error:
        raise InputError(
            f'Can\'t find an image in the request ({reason(error)}). Send its bytes, a form, or {{"image": BASE64}}.'
        ) from error


async def _from_form(request: Request) -> Sent:
    """A form's one file is the image. `fields` may come as a file too, as a browser sends a blob of JSON."""
    images, parts = [], {}
    async with request.form(max_files=2, max_fields=20) as form:
        for name, part in form.multi_items():
            if name in parts:
                raise InputError(f"The form has two parts named {name!r:.80}. Send one.")
            if isinstance(part, UploadFile) and name != "fields":
                images.append((await part.read(), part.filename or ""))
            else:
                parts[name] = (await part.read()).decode() if isinstance(part, UploadFile) else part
    if len(images) != 1:
        raise ValueError(f"the form has {len(images)} files, and takes one")
    return Sent(*images[0], parts)


def _from_json(body: bytes) -> Sent:
    keys = json.loads(body)
    content = base64.urlsafe_b64decode(keys.pop("image").rpartition(",")[2] + "==")
    given = {name: value for name, value in keys.items() if value is not None}
    return Sent(
        content, "", {name: value if isinstance(value, str) else json.dumps(value) for name, value in given.items()}
    )


ImageWithParts = Annotated[Sent, Depends(_image_with_parts)]


async def _image_alone(sent: ImageWithParts) -> bytes:
    if sent.parts:
        raise InputError(
            f"The body may hold only the image, and it has {min(sent.parts)!r:.80} too. Put that in the URL."
        )
    return sent.content


Image = Annotated[bytes, Depends(_image_alone)]


def json_object(text: str) -> dict[str, Any] | None:
    """An upload's fields, or None if it has none."""
    try:
        parsed = json.loads(text) if text else None
    except (ValueError, RecursionError):
        parsed = None
    if text and not isinstance(parsed, dict):
        raise InputError('fields isn\'t a JSON object. Write it as {"sku": "A1"}.')
    return parsed
