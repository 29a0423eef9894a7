"""crosslens as a user installs it."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]


class Install:
    """A new environment. Calling it runs the command there, and returns its stdout, or its stderr if it is to fail."""

    def __init__(self, folder, requirement):
        self.folder, self.command = folder, folder / "bin/crosslens"
        subprocess.run([*UV, "venv", "--python", sys.executable, folder], check=True)
        self.add(requirement)

    def add(self, requirement):
        subprocess.run([*UV, "pip", "install", "--python", self.folder, requirement], check=True, cwd=self.folder)

    def __call__(self, *arguments, status=0, **variables):
        environment = os.environ | {"PYTHONPATH": ""} | {name: str(value) for name, value in variables.items()}
        command = [self.command, *map(str, arguments)]
        result = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert result.returncode == status, result.stderr
        assert "Traceback" not in result.stderr
        return result.stderr if status else result.stdout
