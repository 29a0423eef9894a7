"""Text from bytes whose encoding may be unknown, and text that is fit to store."""

import codecs
import re
import unicodedata

# Control characters other than white space, halves of surrogate pairs, byte-order marks and non-characters.
_UNFIT = re.compile("[\0-\x08\x0e-\x1b\x7f-\x84\x86-\x9f\ud800-\udfff\ufeff\ufffe\uffff]")
_NOT_A_WORD = re.compile(r"[\W_]+")


def decoded(content: bytes, declared: str | None = None) -> str:
    """Bytes as text: in their declared encoding, or else as UTF-8 if they are that, or else as Western European."""
    if declared:
        return content.decode(declared, "ignore")
    try:
        return content.decode()
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data" and not content[: error.start].isascii():
            return content[: error.start].decode()  # UTF-8 that a length limit has cut within a character
    return content.decode("mac_roman" if _is_mac_roman(content) else "cp1252", "ignore")


def _is_mac_roman(content: bytes) -> bool:
    """Whether bytes have an accented letter of old Macs within a word, where Windows has nothing or a rare sign."""
    return bool(re.search(rb"[A-Za-z][\x81\x86-\x89\x8d\x8f\x90\x9d]|[a-z][\x8a\x8c\x8e\x9f]", content))


def from_utf16(content: bytes, usual: str) -> str:
    """UTF-16 text, in the byte order that its mark or its zeros show, or else in the `usual` encoding."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16", "ignore")
    lead = content[::2].count(0) - content[1::2].count(0)
    is_plain = abs(lead) * 4 > len(content.rstrip(b"\0"))  # most of its characters have one zero byte
    encoding = ("utf-16-be" if lead > 0 else "utf-16-le") if is_plain else usual
    return content.decode(encoding, "ignore")


def cleaned(text: str, most_bytes: int, keep_lines: bool = False) -> str:
    """Valid, composed Unicode with single spaces and no control characters, cut to so many bytes of UTF-8."""
    text = _UNFIT.sub("", text.strip()[: 2 * most_bytes])
    lines = [" ".join(line.split()) for line in (text.splitlines() if keep_lines else [text])]
    text = unicodedata.normalize("NFC", "\n".join(filter(None, lines)))
    return text.encode()[:most_bytes].decode(errors="ignore").rstrip()


def words_of(text: str) -> str:
    """A text's words, in lower case with a space between them."""
    return _NOT_A_WORD.sub(" ", text.casefold()).strip()
