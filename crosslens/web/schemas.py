"""What the API takes and answers."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from crosslens.model.tagger import Tagging
from crosslens.query.explanation import Concept
from crosslens.query.filters import Filters, parse_where
from crosslens.query.ranking import WINDOW, Hit
from crosslens.web.settings import MOST_TEXT, MOST_TEXTS

Text = Annotated[str, Field(max_length=MOST_TEXT)]


def _several(description: str, most: int = 20) -> Any:
    return Field([], max_length=most, description=description)


class Browse(BaseModel):
    model_config = ConfigDict(extra="forbid")  # a misspelt filter must not pass for none

    k: int = Field(10, ge=1, le=WINDOW, description="How many")
    offset: int = Field(0, ge=0, lt=WINDOW, description=f"How many to pass over. With k, {WINDOW} at most.")
    tag: list[Text] = _several("Has all of these tags")
    topic: list[Text] = _several("Has all of these topics")
    folder: list[Text] = _several("Is under one of these folders")
    since: Text = Field("", description="Taken in or after 2024, 2024-06 or 2024-06-30")
    until: Text = Field("", description="Taken in or before it")
    where: list[Text] = _several("On your own fields: sku=A1, price>=10 or price<=20", 200)

    def filters(self) -> Filters:
        dates: Filters = {"since": self.since or None, "until": self.until or None}
        return dates | {"tag": self.tag, "topic": self.topic, "folder": self.folder, "where": parse_where(self.where)}


class Search(Browse):
    q: Text = Field("", description="What the images show", examples=["a dog in the snow"])
    like: Text = Field("", description="The id of an indexed image, as an example")
    exclude: list[Text] = _several("Words to steer away from", 3)
    min_score: float = Field(-1, ge=-1, le=1, description="The lowest cosine")
    collapse: Text = Field("", description="Only the best hit for each value of this field")
    keywords: bool = Field(True, description="Whether exact matches in names, fields and tags come first")

    def arguments(self) -> dict[str, Any]:
        own = self.model_dump(include={"offset", "min_score", "collapse", "keywords"})
        return own | {"like": self.like or None, "exclude": list(filter(str.strip, self.exclude)), **self.filters()}


class Facets(Search):
    k: int = Field(WINDOW, ge=1, le=WINDOW, description="Among how many of a query's results")
    good: bool = Field(False, description="Among the good matches alone, if there are any")


class Embed(BaseModel):
    input: Text | Annotated[list[Text], Field(min_length=1, max_length=MOST_TEXTS)]
    model: str | None = Field(None, description="Ignored: it is always the index's")
    encoding_format: Literal["float", "base64"] | None = None
    dimensions: int | None = None


@dataclass(frozen=True)
class Hits:
    hits: list[Hit]


@dataclass(frozen=True)
class Explained:
    concepts: list[Concept]


@dataclass(frozen=True)
class Tagged(Tagging):
    vector: list[float] | None = None


class Cause(BaseModel):
    message: str
    type: str


class Refusal(BaseModel):
    error: Cause
