"""One run of `passerby detect` or `passerby classify`."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from passerby.progress import Progress

from ..replies import DetectReply
from .executors import Reply, Runner, in_order
from .inputs import Item, count_items, is_video, items_of
from .pictures import Pictures
from .results import Results, ResultsFile


def run_job(
    files: Sequence[Path],
    runner: Runner,
    results: Results,
    pictures: Pictures | None,
    progress: Progress,
) -> None:
    """Write a line for each image and frame that `results` lacks, in the order of `files`."""
    total, done, finished = sum(map(count_items, files)), results.done.total(), False
    seen = dict.fromkeys(files, 0)

    def pending() -> Iterator[Item]:
        for file in files:
            # A half-drawn video cannot be continued, so it is worked through again.
            redrawn = pictures and is_video(file) and _needs_drawing(file, pictures, results)
            seen[file] = 0 if redrawn else results.done[str(file)]
            yield from items_of(file, seen[file])

    try:
        for item, reply in in_order(runner.submit, pending(), runner.ahead):
            if pictures and isinstance(reply, DetectReply):
                if item.bgr is None:
                    pictures.draw_image(item, reply)
                else:
                    pictures.draw_frame(item, item.bgr, reply)
            seen[item.path] += 1
            if seen[item.path] > results.done[str(item.path)]:
                results.write(_line(item, reply))
                if isinstance(reply, str) and isinstance(results, ResultsFile):
                    print(f"{item.path}: {reply}", file=sys.stderr)
                done += 1
                progress("Working", done, max(total, done + 1))
        finished = True
    finally:
        progress("Working", total, total)
        if pictures:
            pictures.close(finished=finished)
        results.close(finished=finished)


def _needs_drawing(video: Path, pictures: Pictures, results: Results) -> bool:
    """Whether it has no picture yet, or the earlier run stopped in it or just after it."""
    return not pictures.targets[video].exists() or str(video) in list(results.done)[-1:]


def _line(item: Item, reply: Reply) -> dict[str, object]:
    place = {"file": str(item.path)} | ({} if item.frame is None else {"frame": item.frame})
    return {**place, **({"error": reply} if isinstance(reply, str) else reply.model_dump())}
