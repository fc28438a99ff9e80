"""The training windows of one stage, in bounded memory."""

import math

import cv2
import numpy as np

_CHUNK = 512


class Examples:
    """Byte windows, stored a row for each cell so that a split reads memory in order.

    If all cells would exceed `max_bytes`, a random share of them is kept: neighbouring cells
    say much the same, so more examples are worth more than more cells.
    """

    def __init__(
        self,
        window: tuple[int, int, int],
        capacity: int,
        rng: np.random.Generator,
        max_bytes: float = math.inf,
        usable: np.ndarray | None = None,
    ) -> None:
        self.window, self.capacity = window, capacity
        cells = np.arange(math.prod(window)) if usable is None else usable
        kept = int(min(len(cells), max_bytes / capacity))
        self.cells = np.sort(rng.choice(cells, kept, replace=False))
        self._values = np.zeros((kept, capacity), np.uint8)
        self._targets: list[np.ndarray] = []
        self._waiting: list[np.ndarray] = []
        self._stored = self._count = 0

    def __len__(self) -> int:
        return self._count

    def add(self, windows: np.ndarray, targets: np.ndarray | float) -> None:
        """Append windows and what they should score, as far as there is room."""
        room = min(len(windows), self.capacity - self._count)
        if not room:
            return
        flat = windows[:room].reshape(room, -1)
        whole = len(self.cells) == flat.shape[1]
        self._waiting.append(flat if whole else flat.take(self.cells, axis=1))
        rows = np.full((room, 1), targets) if np.isscalar(targets) else np.asarray(targets)[:room]
        self._targets.append(rows.reshape(room, -1).astype(np.float32))
        self._count += room
        if self._count - self._stored >= _CHUNK:
            self._store()

    @property
    def values(self) -> np.ndarray:
        """Shape (kept cells, capacity), of which the first `len(self)` columns are filled."""
        self._store()
        return self._values

    @property
    def targets(self) -> np.ndarray:
        """Shape (examples, outputs)."""
        return np.concatenate(self._targets)

    def windows(self) -> np.ndarray:
        """The examples as they were added, provided that every cell was kept."""
        return self.values[:, : len(self)].T.reshape(-1, *self.window).copy()

    def release(self) -> None:
        """Give the memory back for the next stage."""
        self._values = np.zeros((len(self.cells), 0), np.uint8)
        self._targets, self._waiting = [], []
        self._stored = self._count = self.capacity = 0

    def _store(self) -> None:
        if self._waiting:
            block = cv2.transpose(np.concatenate(self._waiting))
            self._values[:, self._stored : self._count] = block
            self._waiting, self._stored = [], self._count
