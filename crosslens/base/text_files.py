"""Reading a user's text file."""

from pathlib import Path

from crosslens.base.paths import PathLike, expanded
from crosslens.errors import InputError, reason


def read_bytes(file: PathLike) -> bytes:
    """The content of a file that the user named."""
    try:
        return Path(expanded(file)).read_bytes()
    except OSError as error:
        raise InputError(f"Can't read {file} ({reason(error)}). Check the path.") from error


def decode_text(content: bytes, file: PathLike, errors: str = "strict") -> str:
    """UTF-8 as text, with `\\n` for every kind of line end."""
    try:
        text = content.decode("utf-8-sig", errors)
    except UnicodeDecodeError:
        text = None
    if text is None or "\0" in text:
        raise InputError(f"{file} isn't UTF-8 text. Save it again as 'CSV UTF-8' or plain UTF-8.")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(file: PathLike) -> str:
    """The text of a UTF-8 file that the user named."""
    return decode_text(read_bytes(file), file)
