"""Reads XML into the kind of tree that HTML is read into, so that one selector engine serves."""

import re
from html.entities import html5
from xml.parsers import expat

from selectolax.lexbor import LexborHTMLParser, LexborNode

MAX_DEPTH = 512

_ENTITY = re.compile(r"<!\[CDATA\[.*?(?:\]\]>|\Z)|&(\w+;)", re.DOTALL)


def parse_xml(text: str) -> LexborNode:
    """The root element. Names keep their prefix, as in `dc:creator`. Raises ValueError."""
    document = LexborHTMLParser("")
    assert document.body
    parents = [document.body]

    def start(name: str, attributes: dict[str, str]) -> None:
        if len(parents) > MAX_DEPTH:
            raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
        parents[-1].insert_child(document.create_node(name))
        element = parents[-1].last_child
        assert element
        for attribute, value in attributes.items():
            element.attrs[attribute] = value
        parents.append(element)

    def refuse_entity(*_: object) -> int:
        raise ValueError("it uses an entity that it does not define")

    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = start
    parser.EndElementHandler = lambda _: parents.pop()
    parser.CharacterDataHandler = lambda data: parents[-1].insert_child(data)
    parser.SkippedEntityHandler = parser.ExternalEntityRefHandler = refuse_entity
    try:
        parser.Parse(_ENTITY.sub(_as_numbers, text.lstrip()), True)
    except expat.ExpatError as error:
        raise ValueError(str(error)) from None
    assert document.body.last_child
    return document.body.last_child


def _as_numbers(match: re.Match[str]) -> str:
    """XHTML and many feeds use HTML's entities, such as `&nbsp;`."""
    letters = html5.get(match[1] or "")
    return "".join(f"&#{ord(letter)};" for letter in letters) if letters else match[0]
