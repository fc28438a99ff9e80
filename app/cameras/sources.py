"""What a camera's `source` names. It may hold a password, so it is never shown."""

import os
import re
from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self
from urllib.parse import SplitResult, quote, urlsplit

from passerby.records import require
from passerby.video import SCHEMES, open_file, open_stream, open_webcam
from passerby.video.ffmpeg import InputContainer

_WEBCAM = re.compile(r"webcam(?::(.+))?|(\d{1,2}|/dev/video\d+|/dev/v4l/.+)")
_URL_LIKE = re.compile(r":/|@|\?|=")


@dataclass(frozen=True)
class Source:
    kind: Literal["stream", "webcam", "recordings"]
    address: str = field(repr=False)

    @classmethod
    def parse(cls, text: str, folder: Path) -> Self:
        """A relative path starts at `folder`. Raises `ValueError` with the remedy."""
        require(text.strip(), "it is empty: give a URL, a file, a folder or 'webcam'")
        path = folder / os.path.expanduser(text)  # noqa: PTH111 (never raises)
        if os.path.lexists(path) and not (path.is_char_device() and _WEBCAM.fullmatch(text)):
            return cls("recordings", str(path))
        if webcam := _WEBCAM.fullmatch(text):
            return cls("webcam", webcam[1] or webcam[2] or "0")
        require(_URL_LIKE.search(text), f"there is no file or folder {path}")
        return cls(
            "stream", checked_url(text, SCHEMES, "a file or folder that exists, or ").geturl()
        )

    def with_login(self, username: str, password: str) -> Self:
        url = urlsplit(self.address)
        login = f"{quote(username, '')}:{quote(password, '')}"
        netloc = f"{login}@{url.netloc.rpartition('@')[2]}"
        return type(self)(self.kind, url._replace(netloc=netloc).geturl())

    @property
    def public_name(self) -> str:
        """A stream's host alone: cameras take passwords in the path and the query too."""
        url = urlsplit(self.address)
        # Before a stray '@', what looks like the host may be part of a login.
        plain = self.kind == "stream" and "@" not in url.path + url.query + url.fragment
        return (plain and url.hostname) or self.kind

    def connect(self, options: Mapping[str, str]) -> AbstractContextManager[InputContainer]:
        if self.kind == "recordings":
            return open_file(Path(self.address))
        return (open_stream if self.kind == "stream" else open_webcam)(self.address, options)


def checked_url(text: str, schemes: tuple[str, ...], alternative: str = "") -> SplitResult:
    """Raises a `ValueError` that quotes no part of it."""
    try:
        url = urlsplit(text.strip())
        _ = url.port
    except ValueError:
        raise ValueError(
            "the URL's host or port is malformed; "
            "in a password, write / ? # [ ] as %2F %3F %23 %5B %5D"
        ) from None
    starts = ", ".join(f"{scheme}://" for scheme in schemes)
    require(
        url.scheme in schemes and url.hostname,
        f"expected {alternative}a URL with a host that starts with one of {starts}",
    )
    return url
