"""Multipart forms, parsed in memory as they stream in."""

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header

_MAX_FIELDS = 32


class Form:
    """Starlette's forms spool large files to disk, and decode those without a file name."""

    def __init__(self) -> None:
        self._parts: dict[str, list[bytes]] = {}
        self._header, self._name = [b"", b""], ""

    def raw(self) -> list[bytes]:
        return self._parts.setdefault("image", [])

    def parser(self, boundary: bytes | None) -> MultipartParser:
        if not boundary:
            raise FormParserError("its Content-Type names no boundary")
        return MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._extend(0, data[start:end]),
                "on_header_value": lambda data, start, end: self._extend(1, data[start:end]),
                "on_header_end": self._end_header,
                "on_headers_finished": self._begin_data,
                "on_part_data": lambda data, start, end: self._chunks.append(data[start:end]),
            },
        )

    def text(self, name: str) -> bytes:
        """As much of a field as has arrived."""
        return b"".join(self._parts.get(name, ()))

    def take(self) -> dict[str, bytes]:
        fields = {name: self.text(name) for name in self._parts}
        self.clear()
        return fields

    def clear(self) -> None:
        for chunks in self._parts.values():
            chunks.clear()

    def _extend(self, side: int, text: bytes) -> None:
        self._header[side] += text

    def _end_header(self) -> None:
        (field, value), self._header = self._header, [b"", b""]
        if field.lower() == b"content-disposition":
            self._name = parse_options_header(value)[1].get(b"name", b"").decode("latin-1")

    def _begin_data(self) -> None:
        if self._name in self._parts:
            raise FormParserError(
                f"it has two fields named {self._name[:40]!r}; send one a request"
            )
        if len(self._parts) >= _MAX_FIELDS:
            raise FormParserError(f"it has over {_MAX_FIELDS} fields")
        self._chunks = self._parts[self._name] = []
        self._name = ""
