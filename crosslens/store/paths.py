"""A file's name may hold bytes that aren't UTF-8. Python spells them as lone surrogates, which no store can keep."""

_PRIVATE = 0x10FE00  # in Unicode's last plane for private use
_TO_STORE = {0xDC00 + byte: _PRIVATE + byte for byte in range(0x80, 0x100)}
_FROM_STORE = {stored: spelled for spelled, stored in _TO_STORE.items()}


def stored(path: str) -> str:
    return path if path.isascii() else path.translate(_TO_STORE)


def restored(path: str) -> str:
    return path if path.isascii() else path.translate(_FROM_STORE)
