"""How a server is set up, and its limits."""

import ipaddress
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from crosslens.errors import InputError

MOST_IMAGE_BODY = 100 * 2**20
MOST_OTHER_BODY = 2**20
MOST_BODIES = 512 * 2**20  # in memory at once
MOST_TEXT = 2000  # characters
MOST_TEXTS = 256  # in one request
MOST_WAITING = 128  # requests in each queue
BODY_SECONDS = 60  # of silence within a body


@dataclass(frozen=True)
class Settings:
    host: str = "127.0.0.1"
    token: str | None = field(default=None, repr=False)
    read_token: str | None = field(default=None, repr=False)
    allowed_hosts: Sequence[str] = ()  # further names under which the server is reached
    uploads: str | Path | None = None
    kibana: str | None = None

    def __post_init__(self) -> None:
        if not self.needs_token and not is_loopback(self.host):
            raise InputError(f"Others can reach {self.host}, so it needs a token. Set CROSSLENS_TOKEN, or --token.")
        if self.token and self.token == self.read_token:
            raise InputError("The read token is the same as the one that may write. Choose another.")
        if not all(token.isascii() and token.isprintable() and token == token.strip() for token in self.tokens):
            raise InputError("A token goes in a header, so it is ASCII without spaces around it. Choose another.")

    @property
    def tokens(self) -> dict[str, bool]:
        """Whether each may write."""
        return {token: writes for token, writes in ((self.read_token, False), (self.token, True)) if token}

    @property
    def needs_token(self) -> bool:
        return bool(self.tokens)


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
