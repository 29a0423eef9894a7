import re
import subprocess
import sys
from contextlib import contextmanager

import pytest

from crosslens import Index
from tests.clients import client


@pytest.fixture
def client_of(model, tmp_path):
    return lambda target, **options: client(Index(target, model, uploads=tmp_path / "uploads"), **options)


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
