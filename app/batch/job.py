"""One run of `passerby detect` or `passerby classify`."""

from collections.abc import Iterator
from contextlib import closing, nullcontext
from itertools import groupby, islice

from passerby.progress import Progress

from ..replies import DetectReply
from .executors import Reply, Runner, in_order
from .inputs import Inputs, Item, Source
from .pictures import Pictures
from .results import Results


def run_job(
    inputs: Inputs, runner: Runner, results: Results, pictures: Pictures | None, progress: Progress
) -> None:
    """Write a line for each image, frame and error that `results` lacks, in the inputs' order."""

    def is_drawn(source: Source) -> bool:
        return not pictures or pictures.targets[source].exists()

    def pending() -> Iterator[Item]:
        for source in inputs.sources[max(len(kept) - 1, 0) :]:  # the last may be unfinished
            yield from islice(inputs.items_of(source), kept[source], None)

    with closing(results):
        # A half-drawn video cannot be continued, so it is worked through again.
        kept = results.resume(inputs.sources, is_drawn, whole_files=bool(pictures))
        total, done = sum(source.frames or 1 for source in inputs.sources), kept.total()
        answered = in_order(runner.submit, pending(), runner.ahead)
        for source, pairs in groupby(answered, lambda pair: pair[0].source):
            with pictures.drawing(source) if pictures else nullcontext() as draw:
                for item, reply in pairs:
                    if draw and isinstance(reply, DetectReply):
                        draw(item, reply)
                    results.write(source, _line(item, reply))
                    done += 1
                    progress("Working", done, max(total, done + 1))
        progress("Working", total, total)
        results.finish()


def _line(item: Item, reply: Reply) -> dict[str, object]:
    line: dict[str, object] = {"file": str(item.source.path)}
    if item.frame:
        line["frame"] = item.frame.index
    if item.time is not None:
        line["time"] = round(float(item.time), 6)
    return line | ({"error": reply} if isinstance(reply, str) else reply.model_dump())
