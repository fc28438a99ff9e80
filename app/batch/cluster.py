"""Running a job's items on a Dask cluster.

The model and the images travel with the tasks, so workers need no shared disk. They travel as
bytes, which only the workers unpack, so the scheduler needs nothing but Dask.
"""

import operator
import pickle
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from passerby import Classifier, Detector, OptionError, load

from .executors import Reply, Runner, Task
from .inputs import Item

if TYPE_CHECKING:
    from distributed import Client, Future

_CONNECT_SECONDS = 15
_POLL_SECONDS = 2
_WORKERLESS_SECONDS = 30


@contextmanager
def dask_runner(task: Task, address: str) -> Iterator[Runner]:
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise OptionError("--scheduler needs the 'dask' extra: pip install '.[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise OptionError(f"cannot reach a Dask scheduler at {address}: {error}") from None

    def outcome(future: Future) -> Any:
        try:
            _wait(client, future)
            return future.result()
        except (ImportError, AttributeError) as error:
            raise OptionError(f"each Dask worker needs this version of Passerby: {error}") from None
        except (CancelledError, KilledWorker, OSError) as error:
            raise OptionError(f"the Dask cluster at {address} failed: {error}") from None

    with client, tempfile.TemporaryDirectory() as folder:
        task.model.save(file := Path(folder, "model"))
        packed = pickle.dumps(partial(_answer, file.read_bytes(), task.name, task.options))
        # Made by a task, not scattered, so that it outlives the workers that hold it.
        answer = client.submit(pickle.loads, packed)
        outcome(client.submit(callable, answer))

        def submit(item: Item) -> Callable[[], Reply]:
            if item.error:
                return partial(str, item.error)
            try:
                image = item.frame.rgb() if item.frame else item.source.path.read_bytes()
            except OSError as error:
                return partial(str, f"cannot read {item.source.path}: {error.strerror}")
            future = client.submit(operator.call, answer, pickle.dumps(image), pure=False)
            return partial(outcome, future)

        yield Runner(submit, 4 * max(sum(client.nthreads().values()), 2))


def _wait(client: Client, future: Future) -> None:
    """For as long as there are workers. Dask itself would wait for ever."""
    deadline = None
    while True:
        with suppress(TimeoutError):
            future.exception(_POLL_SECONDS)
            return
        if client.nthreads():
            deadline = None
        elif deadline is None:
            deadline = time.monotonic() + _WORKERLESS_SECONDS
            print(f"no Dask workers: waiting up to {_WORKERLESS_SECONDS} s", file=sys.stderr)
        elif time.monotonic() > deadline:
            raise OptionError("the Dask scheduler has no workers: start some with `dask worker`")


def _answer(model: bytes, name: str, options: dict[str, Any], image: bytes) -> Reply:
    return Task(_opened(model), name, options).answer(pickle.loads(image))


@lru_cache(2)
def _opened(model: bytes) -> Detector | Classifier:
    with tempfile.TemporaryDirectory() as folder:
        (file := Path(folder, "model")).write_bytes(model)
        return load(file)
