"""Tags for images that needn't be in the index."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from crosslens.base.arrays import Array
from crosslens.base.parallel import parallel_map
from crosslens.base.paths import PathLike, expanded
from crosslens.errors import ImageError, InputError
from crosslens.media.listing import image_files
from crosslens.model.model import Model
from crosslens.model.tagger import Tagger, Tagging

if TYPE_CHECKING:
    from crosslens.media.images import ImageLike


@dataclass(frozen=True)
class TaggedImage(Tagging):
    """An image's tags and topics, with whatever else was asked for."""

    vector: list[float] | None = None  # the one that an index would search
    related: list[str] | None = None  # the neighbours of its tags among word vectors


def tag_images(
    model: Model, tagger: Tagger, images: Sequence[ImageLike], k: int | None, vector: bool, expand: PathLike | None
) -> Iterator[TaggedImage | ImageError]:
    """Each image's tags, or the reason why it has none, in order and as soon as it is known."""
    tagger.check_count(k)
    expander = None
    if expand:
        from crosslens.exporter.taggers.expansion import Expander

        expander = Expander(os.fspath(expand), tagger.words)

    def embed(image: ImageLike) -> Array | ImageError:
        try:
            return model.encoder.embed_image(image, alone=len(images) == 1)[None]
        except ImageError as error:
            return error

    for features in map(embed, images) if len(images) == 1 else parallel_map(embed, images, model.encoder.streams):
        if isinstance(features, ImageError):
            yield features
            continue
        (found,) = tagger.tag(features, k)
        yield TaggedImage(
            found.tags,
            found.topics,
            model.vectors("image", features)[0].tolist() if vector else None,
            expander.related([tag.word for tag in found.tags]) if expander else None,
        )


def files_among(paths: Iterable[PathLike], failed: Callable[[str, str], None]) -> Iterator[str]:
    """The files that were named, and the images in the folders that were."""
    for path in map(expanded, paths):
        if os.path.isdir(path):
            yield from (file for file, _ in image_files(path, failed))
        elif os.path.lexists(path):
            yield path
        else:
            raise InputError(f"There is no file or folder {path!r}. Check the path.")
