"""What every request has to pass: its host, origin, token and size."""

import asyncio
import hashlib
import hmac
from contextlib import suppress
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from crosslens.web.replies import refusal
from crosslens.web.settings import BODY_SECONDS, MOST_BODIES, MOST_IMAGE_BODY, MOST_OTHER_BODY, Settings, is_loopback

COOKIE = "crosslens"
_PUBLIC = ("/", "/health", "/docs", "/openapi.json", "/api/session")
_PUBLIC_FOLDERS = ("/static/", "/docs/")
_POLICY = "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'; base-uri 'none'; form-action 'self'"
_HEADERS = {
    "x-content-type-options": "nosniff",
    "cross-origin-resource-policy": "same-origin",  # or any page could probe for an image by its id
    "referrer-policy": "same-origin",
}


def cookie_for(token: str) -> str:
    """Not the token itself: a browser sends a host's cookies to all of its ports."""
    return hashlib.sha256(f"crosslens session {token}".encode()).hexdigest()


class Guard:
    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app, self._settings = app, settings
        self._names = {_host_name(name) for name in settings.allowed_hosts}
        self._held = 0  # bytes of the bodies of unfinished requests

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        request, held = HTTPConnection(scope), 0
        path = scope["path"]

        def admit(size: int) -> None:
            most = (
                MOST_IMAGE_BODY
                if path in ("/api/search", "/api/facets", "/api/tag", "/api/uploads", "/api/explain")
                else MOST_OTHER_BODY
            )
            if size > most:  # on a 413, Elasticsearch halves its text and asks again
                raise HTTPException(400 if path.startswith("/v1/") else 413, f"A body may have {most // 2**20} MiB.")
            if self._held - held + size > MOST_BODIES:
                raise HTTPException(503, "Too many images are on their way. Try again in a moment.")

        async def limited() -> Message:
            nonlocal held
            try:
                message = await asyncio.wait_for(receive(), BODY_SECONDS)
            except TimeoutError:
                raise HTTPException(408, "The body stopped coming.") from None
            admit(held + (size := len(message.get("body", b""))))
            held, self._held = held + size, self._held + size
            return message

        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                # Swagger's page starts itself with an inline script.
                headers["content-security-policy"] = _POLICY.replace(";", " 'unsafe-inline';", path == "/docs")
                headers.setdefault("cache-control", "no-cache" if path.startswith(_PUBLIC_FOLDERS) else "no-store")
            await send(message)

        try:
            self._check_site(request)
            self._check_token(request)
            admit(int(request.headers.get("content-length", 0)))
        except HTTPException as error:
            return await refusal(error.status_code, error.detail)(scope, receive, with_headers)
        try:
            await self._app(scope, limited, with_headers)
        finally:
            self._held -= held

    def _check_site(self, request: HTTPConnection) -> None:
        """Without these, any web page could reach a loopback server: by a name that it rebinds, or by a form."""
        host, origin = request.headers.get("host", "").lower(), request.headers.get("origin")
        if not (self._settings.needs_token or is_loopback(name := _host_name(host)) or name in self._names):
            raise HTTPException(403, "This server isn't reached by that name. Use localhost, or add --allow-host.")
        if origin and origin.lower().partition("://")[2] != host and _host_name(origin) not in self._names:
            raise HTTPException(403, "Pages of other sites may not call this server. Add theirs with --allow-host.")

    def _check_token(self, request: HTTPConnection) -> None:
        scheme, _, bearer = request.headers.get("authorization", "").partition(" ")
        offered = cookie_for(bearer.strip()) if scheme.lower() == "bearer" else request.cookies.get(COOKIE, "")
        rights = [
            writes
            for token, writes in self._settings.tokens.items()
            if hmac.compare_digest(offered.encode(), cookie_for(token).encode())
        ]
        request.state.may_write = any(rights) or not self._settings.needs_token
        request.state.may_read = bool(rights) or not self._settings.needs_token
        path = request.scope["path"]
        if not (request.state.may_read or path in _PUBLIC or path.startswith(_PUBLIC_FOLDERS)):
            raise HTTPException(401, "This needs a token. Send it as 'Authorization: Bearer TOKEN'.")
        if path.startswith("/api/uploads") and not request.state.may_write:
            raise HTTPException(403, "This token may only read.")


def _host_name(address: str) -> str:
    with suppress(ValueError):
        return urlsplit(address if "://" in address else f"//{address}").hostname or ""
    return ""
