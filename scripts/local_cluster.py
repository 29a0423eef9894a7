"""An S3 server and a Ray cluster on loopback, for tests and benchmarks. MinIO comes through `micromamba`."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import platformdirs
import psutil

from scripts.search_server import PASSWORD, free_port

RAY_ENVIRONMENT = {
    "RAY_AUTH_MODE": "token",
    "RAY_AUTH_TOKEN": secrets.token_hex(16),
    "RAY_health_check_period_ms": "500",  # so that a dead node is soon given up
    "RAY_USAGE_STATS_ENABLED": "0",
}
_NODES = ("127.0.0.2", "127.0.0.3")  # Ray would swap 127.0.0.1 for the address that others reach


def minio() -> Path:
    prefix = platformdirs.user_cache_path("crosslens-servers", ensure_exists=True) / "minio"
    if not (prefix / "bin/minio").exists():
        subprocess.run(["micromamba", "create", "-qy", "-p", prefix, "-c", "conda-forge", "minio-server"], check=True)
    return prefix / "bin/minio"


@contextmanager
def s3_server() -> Iterator[dict[str, str]]:
    """Yields the environment with which a client finds it."""
    address = f"127.0.0.1:{free_port()}"
    settings = {"MINIO_ROOT_USER": "crosslens", "MINIO_ROOT_PASSWORD": PASSWORD}
    settings |= {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    with (
        tempfile.TemporaryDirectory() as folder,
        _running([minio(), "server", folder, "--address", address], settings) as process,
    ):
        while process.poll() is None:
            with suppress(OSError):
                urllib.request.urlopen(f"http://{address}/minio/health/cluster", timeout=5)
                break
            time.sleep(0.1)
        yield {
            "AWS_ENDPOINT_URL": f"http://{address}",
            "AWS_ACCESS_KEY_ID": "crosslens",
            "AWS_SECRET_ACCESS_KEY": PASSWORD,
            "AWS_EC2_METADATA_DISABLED": "true",
        }


class RayCluster:
    """A head and one more node, which inherit this process's environment. A driver needs `RAY_ENVIRONMENT`."""

    def __init__(self, cores_each: int = 1, programs: Path = Path(sys.executable).parent) -> None:
        self.address, self._cores = f"{_NODES[0]}:{free_port()}", cores_each
        self._ray, self._stack = programs / "ray", ExitStack()

    def __enter__(self) -> "RayCluster":
        with self._stack as stack:
            folder = tempfile.mkdtemp(prefix="ray-", dir="/tmp")  # a socket's path has to be short
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
            port = self.address.partition(":")[2]
            self._node(_NODES[0], "--head", f"--port={port}", f"--temp-dir={folder}", "--include-dashboard=false")
            self.second = self._node(_NODES[1], f"--address={self.address}")
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()

    def _node(self, host: str, *arguments: str) -> subprocess.Popen:
        command = [self._ray, "start", "--block", f"--num-cpus={self._cores}", *arguments]
        command += ["--num-gpus=0", "--object-store-memory=100000000", "--dashboard-agent-listen-port=0"]
        command += [f"--node-ip-address={host}", "--min-worker-port=0", "--max-worker-port=0"]
        node = self._stack.enter_context(_running(command, RAY_ENVIRONMENT, subprocess.PIPE))
        printed = []
        for line in node.stdout:
            if "Ray runtime started" in line:
                return node
            printed.append(line)
        raise RuntimeError(f"Ray didn't start:\n{''.join(printed)}")


def kill(process: subprocess.Popen) -> None:
    """With all that it has started, as abruptly as a power cut."""
    if process.poll() is None:
        for each in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                each.send_signal(signal.SIGKILL)
        process.wait()


@contextmanager
def _running(command: list, settings: dict[str, str], output: int = subprocess.DEVNULL) -> Iterator[subprocess.Popen]:
    environment = os.environ | settings | {"PYTHONUNBUFFERED": "1"}
    with subprocess.Popen(command, env=environment, stdout=output, stderr=subprocess.STDOUT, text=True) as process:
        try:
            yield process
        finally:
            kill(process)
