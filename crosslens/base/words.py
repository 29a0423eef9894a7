"""Words, as keywords and topics compare them."""

import re
import unicodedata

# Scripts without spaces match character by character. Marks are listed since \w leaves out the Indic vowel signs.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(f"[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]|[\u0900-\u0963\u0966-\u0dff])+")
_ACCENTS = re.compile("[\u0300-\u036f]")


def words(text: str) -> str:
    """The form in which keywords are compared: `Café_2041.JPG` is `cafe 2041 jpg`."""
    plain = _ACCENTS.sub("", unicodedata.normalize("NFKD", text).casefold())
    return " ".join(word[:100] for word in _WORD.findall(unicodedata.normalize("NFC", plain)))
