import re
import subprocess
import sys
from contextlib import contextmanager

import pytest
from fastapi.testclient import TestClient

from crosslens import Index
from crosslens.web.app import create_app
from crosslens.web.settings import Settings


@pytest.fixture
def client_of(model, tmp_path):
    def client(target, **settings):
        app = create_app(Index(target, model), Settings(uploads=tmp_path / "uploads", **settings))
        return TestClient(app, base_url="http://localhost:8000")

    return client


@pytest.fixture
def api(client_of, shapes_index, target):
    """Over the twelve shapes, in each store."""
    shapes_index.copy_to(Index(target))
    return client_of(target)


@pytest.fixture(scope="session")
def serve():
    @contextmanager
    def serving(*arguments):
        command = [sys.executable, "-m", "crosslens", "serve", "--port", "0", *map(str, arguments)]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                process.url = re.search(r" at (http://\S+),", process.stderr.readline())[1]
                yield process
            finally:
                process.terminate()
                try:
                    assert "Traceback" not in process.communicate(timeout=60)[1]
                finally:
                    process.kill()

    return serving
