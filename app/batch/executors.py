"""Running a job's items in order, on this machine's cores."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, NamedTuple

from passerby import Classifier, Detector, PasserbyError
from passerby.images import ImageLike
from passerby.threads import available_cores

from ..replies import ClassifyReply, DetectReply
from .inputs import Item

Reply = DetectReply | ClassifyReply | str  # or the error


class Task(NamedTuple):
    """What to do with each image."""

    model: Detector | Classifier
    name: str
    options: dict[str, Any]

    def answer(self, image: ImageLike, threads: int | None = 1) -> Reply:
        try:
            if isinstance(self.model, Classifier):
                result = self.model.classify(image, **self.options)
                return ClassifyReply.of(self.name, result)
            found = self.model.detect(image, threads=threads, **self.options)
        except PasserbyError as error:
            return str(error)
        return DetectReply.of(self.name, found)


def in_order[Input, Output](
    submit: Callable[[Input], Callable[[], Output]], inputs: Iterable[Input], ahead: int
) -> Iterator[tuple[Input, Output]]:
    """Each input and its output. At most `ahead` are in flight, so memory stays flat."""
    flying: deque[tuple[Input, Callable[[], Output]]] = deque()
    for item in inputs:
        flying.append((item, submit(item)))
        if len(flying) >= ahead:
            first, wait = flying.popleft()
            yield first, wait()
    for item, wait in flying:
        yield item, wait()


class Runner(NamedTuple):
    submit: Callable[[Item], Callable[[], Reply]]  # returns what waits for the reply
    ahead: int


@contextmanager
def local_runner(task: Task, *, lone_image: bool) -> Iterator[Runner]:
    pool = ThreadPoolExecutor(available_cores())

    def work(item: Item) -> Reply:
        return item.error or task.answer(item.image(), None if lone_image else 1)

    try:
        yield Runner(lambda item: pool.submit(work, item).result, 4 * available_cores())
    finally:
        pool.shutdown(cancel_futures=True)
