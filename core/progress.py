"""How long work reports itself."""

from collections.abc import Callable

# Called with a task's name, the steps done and the steps in all.
Progress = Callable[[str, int, int], None]


def silent(task: str, done: int, total: int) -> None:
    """Report nothing."""
