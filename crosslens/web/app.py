"""The application: its routes, guard and page."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request, Response
from fastapi.responses import FileResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from fastapi_offline import FastAPIOffline
from prometheus_client import CONTENT_TYPE_LATEST, CollectorRegistry, generate_latest
from starlette.exceptions import HTTPException

from crosslens.errors import CrosslensError
from crosslens.index import Index
from crosslens.query.kibana import discover_link
from crosslens.store.opening import on_server
from crosslens.web import embedding, images, searching
from crosslens.web.guard import COOKIE, Guard, cookie_for
from crosslens.web.metrics import Metrics
from crosslens.web.replies import ERRORS, on_error, reply
from crosslens.web.schemas import Refusal
from crosslens.web.service import Served, Service
from crosslens.web.settings import Settings

_STATIC = Path(__file__).with_name("static")
router = APIRouter(tags=["server"])


def create_app(index: Index, settings: Settings) -> FastAPI:
    if settings.kibana:
        discover_link(settings.kibana, on_server(index.store, "--kibana").index, [])
    app = FastAPIOffline(
        title="crosslens",
        summary="Search images by text, and tag them",
        version=version("crosslens"),
        redoc_url=None,
        static_url="/docs/static",
        swagger_ui_parameters={"validatorUrl": None},
        responses={status: {"model": Refusal} for status in ("4XX", 503)},
        dependencies=[Depends(HTTPBearer(auto_error=False))] if settings.needs_token else [],  # for the docs' button
        redirect_slashes=False,
    )
    app.state.service, app.state.registry = Service(index, settings), CollectorRegistry()
    for each in (searching.router, images.router, embedding.router, router):
        app.include_router(each)
    for kind in ERRORS:
        app.add_exception_handler(kind, on_error)
    app.mount("/static", StaticFiles(directory=_STATIC))
    app.add_middleware(Guard, settings)
    app.add_middleware(Metrics, app.state.registry, app.state.service.lanes)
    return app


@router.get("/", include_in_schema=False)
async def page() -> Response:
    return FileResponse(_STATIC / "index.html")


@router.get("/health")
async def health(service: Served) -> dict[str, str]:
    """200 while the index can be read. It needs no token, and tells nothing else."""
    try:
        await service.lookups.run(service.index.store.model)
    except CrosslensError as error:
        raise HTTPException(503, "The index can't be read.") from error
    return {"status": "ok"}


@router.get("/api/status", response_model=dict[str, Any])
async def status(service: Served, request: Request) -> Response:
    """As `crosslens status`, with what this caller may do."""
    state = await service.searches.run(service.index.status)
    return reply(state | {"may_write": request.state.may_write, "kibana": bool(service.settings.kibana)})


@router.post("/api/session", status_code=204, include_in_schema=False)
async def session(request: Request, response: Response) -> None:
    """Trades the token for a cookie, since a page's images can't send a header."""
    if not request.state.may_read:
        raise HTTPException(401, "That isn't this server's token.")
    value = cookie_for(request.headers.get("authorization", "").partition(" ")[2].strip())
    response.set_cookie(
        COOKIE, value, 30 * 86400, httponly=True, samesite="strict", secure=request.url.scheme == "https"
    )


@router.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
async def metrics(request: Request) -> Response:
    """For Prometheus."""
    return Response(generate_latest(request.app.state.registry), media_type=CONTENT_TYPE_LATEST)
