"""A server without a token answers its owner, and nobody else."""

import os
import socket
import subprocess
import sys
from contextlib import contextmanager

import pytest
import urllib3

from crosslens import Index
from crosslens.web import accounts, server
from crosslens.web.options import ServeOptions
from scripts.search_server import NOBODY
from tests.clients import client
from tests.pictures import unique

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells who is calling")
as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another account")


@pytest.fixture
def index(plain, tmp_path):
    opened = Index(tmp_path / "index", plain)
    opened.upload(unique(1), id="up")
    return opened


@on_linux
@as_root
def test_another_account_gets_nothing(index, serve):
    def status(path, *options, **account):
        curl = ["curl", "--silent", "--output", os.devnull, "--write-out", "%{http_code}", *options, running.url + path]
        return int(subprocess.run(curl, capture_output=True, check=True, **account).stdout)

    reads = ["/api/images", "/api/images/up", "/api/thumbnails/up", "/api/facets", "/api/status", "/metrics"]
    with serve("--index", index.name) as running, socket.create_connection(urllib3.util.parse_url(running.url)[2:4]):
        spoofed = ("--header", "X-Forwarded-For: 127.0.0.1")
        assert [status(path, *spoofed, user=NOBODY) for path in reads] == [401] * len(reads)
        assert status("/api/uploads/up", "--request", "DELETE", user=NOBODY) == 401
        assert status("/health", user=NOBODY) == 200
        assert [status(path) for path in reads] == [200] * len(reads)
        assert status("/api/uploads/up", "--request", "DELETE") == 204


@contextmanager
def connection(host):
    with socket.create_server((host, 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET) as listener:
        address = listener.getsockname()[:2]
        with socket.create_connection(address) as caller, listener.accept()[0]:
            yield caller, caller.getsockname()[:2], address


@on_linux
def test_a_caller_that_has_hung_up_is_nobody():
    """Linux reports root as the owner of a closed socket, and a server may run as root."""
    with connection("127.0.0.1") as (caller, *ends):
        assert accounts.is_own_account(*ends)
        caller.close()
        assert not accounts.is_own_account(*ends)


def test_where_the_caller_cannot_be_told_the_link_lets_the_owner_in(index, monkeypatch):
    monkeypatch.delattr(socket, "AF_NETLINK", raising=False)
    started = server.Server(index, ServeOptions(), 0, (), ())
    assert (started.needs_link, started.link.startswith(f"{started.address}/?token=")) == (True, True)
    api = client(index)
    token = api.headers.pop("authorization").removeprefix("Bearer ")
    assert [api.get(url).status_code for url in ("/?token=wrong", "/api/images")] == [200, 401]
    assert api.get(f"/?token={token}&q=dog").url == "http://localhost:8000/?q=dog"
    assert api.get("/api/images").status_code == 200


def test_a_route_that_declares_no_rights_is_only_for_who_may_write(index):
    api = client(index, token="writer", read_token="reader")
    api.app.add_api_route("/new", lambda: "done")
    replies = [api.get("/new", headers={"authorization": f"Bearer {token}"}) for token in ("wrong", "reader", "writer")]
    assert [reply.status_code for reply in replies] == [401, 403, 200]


def test_every_documented_route_but_health_needs_a_token(index):
    api = client(index, token="writer")
    routes = [
        (method, path) for path, methods in api.get("/openapi.json").json()["paths"].items() for method in methods
    ]
    assert len(routes) > 15
    assert [path for method, path in routes if api.request(method, path).status_code != 401] == ["/health"]


def test_health_tells_when_folders_are_not_being_followed(index):
    api = client(index)
    for fault, status in (("the disk is full", 503), (None, 200)):
        api.app.state.service.note_watching_fault(fault)
        assert api.get("/health").status_code == status
