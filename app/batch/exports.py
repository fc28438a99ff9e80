"""Result lines as COCO results and as CSV."""

import csv
import json
from collections.abc import Iterator
from typing import IO, Any

_BOX = ("x", "y", "width", "height")
_CSV_COLUMNS = ("file", "frame", "label", "confidence", "score", *_BOX, "error", "time", "notice")


def write_coco(file: IO[str], lines: Iterator[dict[str, Any]], labels: tuple[str, ...]) -> None:
    separator = ""
    file.write("[")
    for image_id, line in enumerate(lines, 1):
        extras: dict[str, Any] = {
            key: line[key] for key in ("frame", "time", "notice") if key in line
        }
        for found in line.get("detections", ()):
            result = {"image_id": image_id, "file_name": line["file"], **extras}
            result["category_id"] = labels.index(found["label"]) + 1
            result |= {
                "bbox": [found["box"][side] for side in _BOX],
                "score": found["confidence"],
            }
            file.write(separator + json.dumps(result))
            separator = ",\n"
    file.write("]")


def write_csv(file: IO[str], lines: Iterator[dict[str, Any]]) -> None:
    """A row for each detection. An image with none has one row without a box."""
    writer = csv.DictWriter(file, _CSV_COLUMNS, extrasaction="ignore")
    writer.writeheader()
    for line in lines:
        for found in line.get("detections") or [{}]:
            row = line | found | found.get("box", {})
            writer.writerow({name: _not_a_formula(value) for name, value in row.items()})


def _not_a_formula(value: Any) -> Any:
    risky = isinstance(value, str) and value.lstrip(" ").startswith(
        ("=", "+", "-", "@", "\t", "\r")
    )
    return f"'{value}" if risky else value
