"""How a search's parameters are described, so that the command, the HTTP API and the manual can be made from that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal


@dataclass(frozen=True)
class Parameter:
    """One parameter of a search. It is the annotation of a key in `Filters`, `Example` or `SearchOptions`."""

    help: str
    metavar: str = ""  # what the command's help calls its value
    kind: Literal["text", "path", "integer", "number", "switch"] = "text"
    default: Any = None
    flag: str | None = None  # on the command line, where that isn't `--name`
    most: int = 0  # how often it may be repeated in a URL. With 0, it has one value everywhere.
    parse: Callable[[Any], Any] | None = None  # from what a command line or a URL gives to what Python takes
    over_http: bool = True
    conditions: Callable[..., Any] | None = None  # a filter's, from its value and a `FilterContext`


def parameters_of(keywords: type) -> dict[str, Parameter]:
    """The parameters of one of the three sets of keywords, by name."""
    return {name: annotation.__metadata__[0] for name, annotation in keywords.__annotations__.items()}


def from_text(keywords: type, given: dict[str, Any]) -> dict[str, Any]:
    """The keywords for Python, from the values of a command line or a URL. Those that are empty are left out."""
    parsed = {}
    for name, parameter in parameters_of(keywords).items():
        value = given.get(name)
        if parameter.most:
            value = [each for each in value or () if each.strip()]
        if value not in (None, "", []):
            parsed[name] = parameter.parse(value) if parameter.parse else value
    return parsed


def check_keywords(keywords: type, given: Any) -> None:
    """Refuse a keyword that isn't among the parameters, as Python would."""
    unknown = given.keys() - keywords.__annotations__.keys()
    if unknown:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
