"""An image in a request: as the body itself, as a form's file, or as base64 in JSON."""

import base64
import json
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import Depends, Request
from starlette.datastructures import UploadFile
from starlette.requests import ClientDisconnect

from crosslens.errors import InputError, reason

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
    content: bytes
    name: str | None = None


async def _sent(request: Request) -> Sent:
    kind = request.headers.get("content-type", "").lower()
    try:
        if kind.startswith("multipart/form-data"):
            async with request.form(max_files=1, max_fields=20) as form:
                for part in form.values():
                    if isinstance(part, UploadFile):
                        return Sent(await part.read(), part.filename)
            raise ValueError("the form has no file")
        body = await request.body()
        if kind.startswith("application/json"):
            return Sent(base64.urlsafe_b64decode(json.loads(body)["image"].rpartition(",")[2] + "=="))
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError, ClientDisconnect) as error:
        raise InputError(
            f'Can\'t find an image in the request ({reason(error)}). Send its bytes, a form, or {{"image": BASE64}}.'
        ) from error
    return Sent(body)


Image = Annotated[Sent, Depends(_sent)]


def json_object(text: str | None) -> dict[str, Any] | None:
    try:
        if text is None or isinstance(parsed := json.loads(text), dict):
            return None if text is None else parsed
    except (ValueError, RecursionError):
        pass
    raise InputError('fields isn\'t a JSON object. Write it as {"sku": "A1"}.')
