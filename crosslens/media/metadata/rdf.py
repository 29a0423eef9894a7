"""The properties in an XMP packet, whichever of RDF's spellings it uses."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element, ParseError, fromstring

from crosslens.media.metadata.texts import decoded, from_utf16

_RDF = "{http://www.w3.org/1999/02/22-rdf-syntax-ns#}"
_DESCRIPTION = f"{_RDF}Description"
_ALTERNATIVES = f"{_RDF}Alt"
_ARRAYS = (_ALTERNATIVES, f"{_RDF}Bag", f"{_RDF}Seq")
_LANGUAGE = "{http://www.w3.org/XML/1998/namespace}lang"

_ROOT = re.compile(r"<((?:\w+:)?(?:xmpmeta|xapmeta|RDF))[\s>]")
# What XML forbids and writers let through: control characters, as they are or as references, and a bare ampersand.
_FORBIDDEN = re.compile("[\0-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]|&#(?:x0*1?[0-9a-fA-F]|0*[12]?[0-9]|3[01]);")
_BARE_AMPERSAND = re.compile(r"&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)")


class Structure:
    """A set of properties: a whole packet's, or those of a value with fields. Names are `{namespace}name`."""

    def __init__(self, nodes: list[Element]) -> None:
        self._values: dict[str, Element | str] = {}
        for node in reversed(nodes):  # so that the first of two values stays
            self._values.update(node.attrib)
            self._values.update((child.tag, child) for child in node)

    def texts(self, name: str) -> list[str]:
        """A property's texts: one, an array's, or the default among its translations."""
        value = self._values.get(name)
        if value is None:
            return []
        texts = [value] if isinstance(value, str) else _texts(value)
        return [text.strip() for text in texts if text.strip()]

    def text(self, *names: str) -> str:
        """The first text of the first of these properties that has one."""
        return next((text for name in names if name in self._values for text in self.texts(name)), "")

    def structures(self, *path: str) -> Iterator["Structure"]:
        """The structures that a path of properties leads to, through any arrays on the way."""
        value = self._values.get(path[0])
        if isinstance(value, Element):
            array = _array(value)
            for node in [value] if array is None else array:
                structure = Structure([node, *node.findall(_DESCRIPTION)])
                yield from structure.structures(*path[1:]) if path[1:] else [structure]


def parse_packet(content: bytes) -> Structure:
    """A packet's properties. Raises `ValueError` if it isn't XMP, or is damaged."""
    is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff", b"<\0", b"\0<"))
    text = from_utf16(content, "utf-16-be") if is_wide else decoded(content[: content.rfind(b">") + 1])
    start = _ROOT.search(text)
    if not start:
        raise ValueError("it isn't XMP")
    # The parser gets the root element alone. A DTD can only come before that, so no entity can be declared or fetched.
    end_tag = f"</{start[1]}>"
    end = text.find(end_tag, start.start())
    root = _parsed(text[start.start() : end + len(end_tag) if end >= 0 else None])
    return Structure([node for rdf in root.iter(f"{_RDF}RDF") for node in rdf])


def _parsed(xml: str) -> Element:
    try:
        return fromstring(xml)
    except ParseError:
        mended = _BARE_AMPERSAND.sub("&amp;", _FORBIDDEN.sub(" ", xml))
    try:
        return fromstring(mended)
    except ParseError as error:
        raise ValueError(f"its XML is damaged ({str(error).partition(':')[0]})") from error


def _array(node: Element) -> Element | None:
    return next((child for child in node if child.tag in _ARRAYS), None)


def _texts(node: Element) -> list[str]:
    array = _array(node)
    if array is None:
        return [_text(node)]
    items = [item for item in array if _text(item).strip()]
    if array.tag == _ALTERNATIVES:
        items = [item for item in items if item.get(_LANGUAGE, "").lower() == "x-default"][:1] or items[:1]
    return [_text(item) for item in items]


def _text(node: Element) -> str:
    """A simple value. One with qualifiers has its text in `rdf:value`."""
    if len(node):
        return node.findtext(f".//{_RDF}value", "")
    return node.text or node.get(f"{_RDF}value", "")
