"""Empty and crowded pictures of any size, tiled from photos."""

from functools import cache

import cv2
import numpy as np

from benchmarks.common import DATA

SOURCES = {"empty": "train/houses", "crowded": "train/shanghaitech"}
TILE = 640, 480


@cache
def scene(kind: str, width: int, height: int, zoom: float = 1) -> bytes:
    """A JPEG. `zoom` enlarges the photos, as a finer sensor would."""
    paths = sorted((DATA / "people" / SOURCES[kind]).rglob("*.jpg"))
    size = round(TILE[0] * zoom), round(TILE[1] * zoom)
    rows, columns = -(-height // size[1]), -(-width // size[0])
    tiles = [
        cv2.resize(cv2.imread(str(paths[k % len(paths)])), size) for k in range(rows * columns)
    ]
    whole = np.vstack([np.hstack(tiles[k::rows]) for k in range(rows)])
    return cv2.imencode(".jpg", whole[:height, :width], (cv2.IMWRITE_JPEG_QUALITY, 90))[1].tobytes()
