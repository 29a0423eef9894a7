"""The routes that search, count and explain."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from fastapi.responses import RedirectResponse

from crosslens.errors import InputError
from crosslens.index import Index
from crosslens.query.counts import TopicSummary, count_labels
from crosslens.query.ranking import Hit
from crosslens.query.vector import check_query
from crosslens.store.opening import on_server
from crosslens.store.protocol import Counts
from crosslens.web.bodies import DESCRIBED, Image
from crosslens.web.replies import reply
from crosslens.web.schemas import Browse, Explained, Facets, Hits, Search, Text
from crosslens.web.service import Served

router = APIRouter(prefix="/api", tags=["search"])


def _hits(index: Index, asked: Search, image: bytes | None = None) -> list[Hit]:
    check_query(asked.q, asked.like or image)
    if not (index.binding.has_searched or index.store.model()):
        return []
    return index.search(asked.q or None, asked.k, image=image, **asked.arguments())


def _counts(index: Index, asked: Facets, image: bytes | None = None) -> Counts:
    hits = _hits(index, asked, image)
    return count_labels([hit for hit in hits if hit.good or not asked.good] or hits)


@router.get("/search", response_model=Hits)
async def search(service: Served, asked: Annotated[Search, Query()]) -> Response:
    """The images nearest to `q`, to the indexed image `like`, or to both. Best first."""
    return reply(Hits(await service.searches.run(lambda: _hits(service.index, asked))))


@router.post("/search", response_model=Hits, openapi_extra=DESCRIBED)
async def search_by_image(service: Served, asked: Annotated[Search, Query()], image: Image) -> Response:
    """The images nearest to the one sent, with or without `q`."""
    return reply(Hits(await service.embeddings.run(lambda: _hits(service.index, asked, image.content))))


@router.get("/images", response_model=Hits)
async def browse(service: Served, asked: Annotated[Browse, Query()]) -> Response:
    """The newest images that pass the filters."""
    return reply(
        Hits(await service.lookups.run(lambda: service.index.browse(asked.k, offset=asked.offset, **asked.filters())))
    )


@router.get("/facets", response_model=Counts)
async def facets(service: Served, asked: Annotated[Facets, Query()]) -> Response:
    """Tags, topics, folders and years among a query's top `k`. With no query, among all that pass the filters."""
    if not (asked.q.strip() or asked.like):
        return reply(await service.searches.run(lambda: service.index.counts(**asked.filters())))
    return reply(await service.searches.run(lambda: _counts(service.index, asked)))


@router.post("/facets", response_model=Counts, openapi_extra=DESCRIBED)
async def facets_by_image(service: Served, asked: Annotated[Facets, Query()], image: Image) -> Response:
    """The same, among the images nearest to the one sent."""
    return reply(await service.embeddings.run(lambda: _counts(service.index, asked, image.content)))


@router.get("/topics", response_model=list[TopicSummary])
async def topics(service: Served) -> Response:
    """The index's topics, the largest first. Empty until topics are fitted or applied."""
    return reply(await service.searches.run(lambda: service.index.topics() if service.index.has_topics() else []))


@router.get("/explain", response_model=Explained)
async def explain(service: Served, id: Text, q: Text = "", like: Text = "") -> Response:
    """The concepts that the image `id` shares with a query."""
    return reply(Explained(*await service.searches.run(lambda: service.index.explain([id], q, like=like or None))))


@router.post("/explain", response_model=Explained, openapi_extra=DESCRIBED)
async def explain_by_image(service: Served, id: Text, image: Image) -> Response:
    """The same, with the image sent."""
    return reply(Explained(*await service.embeddings.run(lambda: service.index.explain([id], image=image.content))))


@router.get("/discover", status_code=307, response_class=RedirectResponse)
async def discover(service: Served, id: Annotated[list[Text], Query(max_length=200)]) -> str:
    """Opens these images, in this order, in the Kibana that `--kibana` names."""
    from crosslens.query.kibana import discover_link

    if not service.settings.kibana:
        raise InputError("The server knows no Kibana. Start it with --kibana URL.")
    return discover_link(service.settings.kibana, on_server(service.index.store, "Kibana").index, id)
