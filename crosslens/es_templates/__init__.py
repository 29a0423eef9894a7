"""Index templates and Kibana objects, as JSON files."""

import json
from importlib.resources import files
from typing import Any


def read(file: str, **values: str) -> Any:
    """The `file`.json, with each `$key` in its strings replaced by that value."""
    text = files(__name__).joinpath(f"{file}.json").read_text("utf-8")
    for key, value in values.items():
        text = text.replace(f"${key}", json.dumps(value)[1:-1])
    return json.loads(text)
