"""Running a job's items in order: on this machine's cores, or on a Dask cluster."""

import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from passerby import Classifier, Detector, OptionError, PasserbyError, load
from passerby.images import ImageLike
from passerby.threads import available_cores

from ..replies import ClassifyReply, DetectReply
from .inputs import Item, read_file

Reply = DetectReply | ClassifyReply | str  # or the error
Input = TypeVar("Input")
Output = TypeVar("Output")

_CONNECT_SECONDS = 15


class Task(NamedTuple):
    """What to do with each image."""

    model: Detector | Classifier
    name: str
    options: dict[str, Any]

    def answer(self, image: ImageLike, threads: int | None = 1) -> Reply:
        """Arrays are video frames, in OpenCV's channel order."""
        try:
            if isinstance(self.model, Classifier):
                result = self.model.classify(image, channel_order="bgr", **self.options)
                return ClassifyReply.of(self.name, result)
            found = self.model.detect(image, channel_order="bgr", threads=threads, **self.options)
        except PasserbyError as error:
            return str(error)
        return DetectReply.of(self.name, found)


def in_order(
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
        image = item.path if item.bgr is None else item.bgr
        return item.error or task.answer(image, None if lone_image else 1)

    try:
        yield Runner(lambda item: pool.submit(work, item).result, 4 * available_cores())
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def dask_runner(task: Task, address: str) -> Iterator[Runner]:
    """The model and the images travel with the tasks, so workers need no shared disk."""
    try:
        from distributed import Client
    except ImportError:
        raise OptionError("--scheduler needs the 'dask' extra: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    with client, tempfile.TemporaryDirectory() as folder:
        task.model.save(file := Path(folder, "model"))
        # Made by a task, not scattered, so that it outlives the workers that hold it.
        model = client.submit(bytes, file.read_bytes())

        def submit(item: Item) -> Callable[[], Reply]:
            try:
                image = item.error or (read_file(item.path) if item.bgr is None else item.bgr)
            except PasserbyError as error:
                image = str(error)
            if isinstance(image, str):
                return lambda: image
            return client.submit(_answer, model, task.name, task.options, image, pure=False).result

        yield Runner(submit, 4 * max(sum(client.nthreads().values()), 2))


def _answer(model: bytes, name: str, options: dict[str, Any], image: ImageLike) -> Reply:
    return Task(_opened(model), name, options).answer(image)


@lru_cache(2)
def _opened(model: bytes) -> Detector | Classifier:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "model")).write_bytes(model)
        return load(file)
