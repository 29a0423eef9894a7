"""The HTTP API, called in this process."""

from fastapi.testclient import TestClient

from crosslens.web.app import create_app
from crosslens.web.options import ServeOptions


def client(index, **options):
    """There is no socket whose account could be told, so it carries the token of the link that `serve` prints."""
    app = create_app(index, ServeOptions(**options))
    token = app.state.gatekeeper.link_token
    return TestClient(app, "http://localhost:8000", headers={"authorization": f"Bearer {token}"} if token else None)
