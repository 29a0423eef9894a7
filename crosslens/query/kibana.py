"""Kibana's objects for an index, and links into Discover."""

import hashlib
import json
from collections.abc import Sequence
from typing import Any
from urllib.parse import quote

from crosslens import es_templates
from crosslens.errors import StoreError, reason
from crosslens.store.server.options import Address, split_url

Json = dict[str, Any]


def saved_objects(index: str) -> list[Json]:
    """A data view, a saved search and a dashboard. Kibana wants some of their parts as JSON within a string."""
    objects: list[Json] = es_templates.read("kibana", name=index, id=_id(index))
    return [_stringified(each) for each in objects]


def ndjson(index: str) -> str:
    """The saved objects, as Kibana imports them."""
    return "".join(json.dumps(each) + "\n" for each in saved_objects(index))


def install(kibana: str, address: Address, overwrite: bool) -> str:
    """Import the objects with the index's credentials. Returns the dashboard's link."""
    import urllib3

    base, user, password = _base(kibana)
    headers = {"kbn-xsrf": "true"}
    if address.api_key and not user:
        headers["authorization"] = f"ApiKey {address.api_key}"
    elif user or address.user:
        credentials = f"{user}:{password}" if user else f"{address.user}:{address.password or ''}"
        headers |= urllib3.make_headers(basic_auth=credentials, basic_auth_encoding="utf-8")
    context = urllib3.util.create_urllib3_context()
    context.load_default_certs()  # Kibana often has a public certificate where the cluster has its own CA
    try:
        with urllib3.PoolManager(ssl_context=context, ca_certs=address.ca_certs, retries=False, timeout=60) as pool:
            reply = pool.request(
                "POST",
                f"{base}/api/saved_objects/_import" + ("?overwrite=true" if overwrite else ""),
                fields={"file": ("crosslens.ndjson", ndjson(address.index), "application/x-ndjson")},
                headers=headers,
            )
        result = reply.json() if reply.status == 200 else None
    except (urllib3.exceptions.HTTPError, ValueError) as error:
        raise StoreError(
            f"Can't use Kibana at {base} ({reason(error)}). Check the URL, or import --out FILE."
        ) from None
    if not isinstance(result, dict):
        raise StoreError(
            f"Kibana at {base} answered {reply.status}. Check the URL, and that this user may manage saved objects."
        )
    kinds = {each["error"]["type"] for each in result.get("errors", [])}
    if kinds:
        advice = "Replace them with --overwrite." if kinds == {"conflict"} else "Import --out FILE by hand to see why."
        raise StoreError(f"Kibana kept back some objects for {address.index} ({', '.join(sorted(kinds))}). {advice}")
    return f"{base}/app/dashboards#/view/{_id(address.index)}-dashboard"


def discover_link(kibana: str, index: str, ids: Sequence[str]) -> str:
    """A link to Discover with exactly these hits, in their order.

    The link names them by id. A kNN query would lose the exact matches and the collapsing, and is 7 KB of numbers.
    """
    ranked = [
        {"constant_score": {"filter": {"ids": {"values": [id]}}, "boost": len(ids) - place}}
        for place, id in enumerate(ids)
    ]
    query = {"bool": {"should": ranked}} if ranked else {"match_none": {}}
    state = {
        "index": _id(index),
        "columns": saved_objects(index)[1]["attributes"]["columns"],
        "query": {"language": "lucene", "query": query},
        "sort": [["_score", "desc"]],
        "rowHeight": 6,
    }
    return f"{_base(kibana)[0]}/app/discover#/?_a={quote(_rison(state), '(),:!')}"


def _id(index: str) -> str:
    return f"crosslens-{hashlib.sha256(index.encode()).hexdigest()[:12]}"


def _base(kibana: str) -> tuple[str, str, str]:
    """The URL with any base path or space, and the user and password that it held."""
    url, _, user, password = split_url(f"{kibana.rstrip('/')}/api")
    return url, user, password


def _stringified(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return {
        key: json.dumps(part)
        if key.endswith("JSON") or key in ("fieldFormatMap", "fieldAttrs", "sourceFilters")
        else _stringified(part)
        for key, part in value.items()
    }


def _rison(value: Any) -> str:
    if isinstance(value, dict):
        return f"({','.join(f'{key}:{_rison(part)}' for key, part in value.items())})"
    if isinstance(value, list):
        return f"!({','.join(map(_rison, value))})"
    return "'" + value.replace("!", "!!").replace("'", "!'") + "'" if isinstance(value, str) else str(value)
