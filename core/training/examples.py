"""The training windows of one stage, in bounded memory."""

import math

import cv2
import numpy as np

_CHUNK = 512


class Examples:
    """Byte windows, stored a row for each cell so that a split reads memory in order.

    Every usable cell is kept. `gigabytes` bounds how many examples are held at one time.
    """

    def __init__(
        self,
        window: tuple[int, int, int],
        capacity: int,
        gigabytes: float = math.inf,
        usable: np.ndarray | None = None,
    ) -> None:
        self.window = window
        self.cells = np.arange(math.prod(window)) if usable is None else usable
        self.capacity = int(min(capacity, max(gigabytes * 1e9 / len(self.cells), 30)))
        self.holds_all = self.capacity == capacity
        self._values = np.zeros((len(self.cells), self.capacity), np.uint8)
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

    def keep(self, which: np.ndarray) -> None:
        """Drop all but the examples with these indices."""
        self._targets = [self.targets[which]]
        for row in self.values:
            row[: len(which)] = row.take(which)
        self._stored = self._count = len(which)

    @property
    def values(self) -> np.ndarray:
        """Shape (usable cells, capacity), of which the first `len(self)` columns are filled."""
        self._store()
        return self._values

    @property
    def targets(self) -> np.ndarray:
        """Shape (examples, outputs)."""
        return np.concatenate(self._targets)

    def windows(self) -> np.ndarray:
        """The examples as they were added, provided that every cell is usable."""
        return self.values[:, : len(self)].T.reshape(-1, *self.window).copy()

    def _store(self) -> None:
        if self._waiting:
            block = cv2.transpose(np.concatenate(self._waiting))
            self._values[:, self._stored : self._count] = block
            self._waiting, self._stored = [], self._count
