"""Keeps an index in step with prefixes of object storage."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from crosslens.errors import InputError, reason
from crosslens.ingest.moves import Moves
from crosslens.ingest.objects import StoredObject, file_system, object_version
from crosslens.ingest.syncing import Sync
from crosslens.media.files import is_hidden, is_image
from crosslens.media.listing import exclusion
from crosslens.store.conditions import Among, AnyOf, Prefix


@dataclass(frozen=True)
class Listing:
    """Whole, or else there is none: a listing that broke off must not pass for deletions."""

    url: str  # without a last slash
    files: Any
    versions: dict[str, str]  # by URL

    @classmethod
    def of(cls, url: str) -> "Listing":
        files, protocol = file_system(url), url.partition("://")[0]
        try:
            found = files.find(url := url.rstrip("/"), detail=True)
            if not found:
                files.ls("/".join(url.split("/")[:3]))  # `find` says the same of a bucket that doesn't exist
        except Exception as error:  # each provider's library has exceptions of its own
            raise InputError(
                f"Can't list {url} ({reason(error)}). Check the name, endpoint and credentials."
            ) from error
        return cls(url, files, {f"{protocol}://{name}": object_version(details) for name, details in found.items()})

    @property
    def source(self) -> str:
        """The bucket, and not the host that lists it."""
        return "/".join(self.url.split("/")[:3])

    def locate(self, image: str) -> str | None:
        return next((url for url in (image, f"{self.url}/{image.removeprefix('./')}") if url in self.versions), None)


def sync_bucket(sync: Sync, listing: Listing, exclude: Sequence[str]) -> None:
    root, is_excluded = listing.url, exclusion(exclude)

    def is_listed(url: str) -> bool:
        return url == root or (is_image(url) and not any(map(is_hidden, url.removeprefix(root).split("/"))))

    stored, changed = sync.stored(AnyOf([Prefix("path", f"{root}/"), Among("path", [root])])), []
    wanted = [url for url in listing.versions if is_listed(url) and not (is_excluded and is_excluded(root, url, False))]
    for url in wanted:
        if item := sync.change(stored, url, version := listing.versions[url], sync.metadata.get(url)):
            changed.append(replace(item, image=StoredObject(listing.files, url, int(version.partition(":")[0]))))
    for path, record in stored.items():
        if path and (is_listed(path) or path not in listing.versions):
            sync.miss(record, None if wanted else root)
    moves = Moves(sync.store, sync.source, None, list(sync.gone) if changed else [], sync.removes)
    sync.pipeline.run(changed, len(changed), moves)
    sync.remove(moves, "it has no images now")
