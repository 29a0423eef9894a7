import subprocess
import sys

from tests.installs import ROOT

SIGNALLED_AT_THE_START = """
import signal, sys, uvicorn
from crosslens.cli import main
run = uvicorn.Server.run
uvicorn.Server.run = lambda *arguments: (signal.raise_signal(signal.SIGTERM), run(*arguments))
main(sys.argv[1:])
"""


def test_a_sigterm_just_before_uvicorn_listens_for_it_is_not_lost(tmp_path):
    arguments = ["serve", "--port", "0", "--index", tmp_path / "index", "--model", ROOT / "tests/formats/encoder-3"]
    ended = subprocess.run([sys.executable, "-c", SIGNALLED_AT_THE_START, *arguments], capture_output=True, timeout=30)
    assert (ended.returncode, b"Traceback" in ended.stderr) == (0, False)
