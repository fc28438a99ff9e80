"""Users' names as parts of file names and topics."""

import hashlib
import re

_LONGEST = 48


def slug(name: str) -> str:
    """Only a-z, 0-9, '_' and '-'. A name that has to change gets a digest, to stay distinct."""
    plain = re.sub(r"[^a-z0-9_-]+", "_", name.lower()).strip("_-")[:_LONGEST]
    if plain == name:
        return name
    digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()[:6]
    return f"{plain}-{digest}".lstrip("-")
