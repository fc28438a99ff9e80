"""Pictures of an evaluation."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter

from ..errors import DataError
from ..files import replacing
from .detection import Curve
from .reports import Classified

_MOST_NAMED_CLASSES = 30


def plot_miss_rates(path: Path, curves: dict[str, Curve]) -> None:
    if not curves:
        raise DataError(
            "no object is tall enough to count towards a miss rate, so there is no curve"
        )
    figure = Figure((6.4, 4.8), layout="constrained")
    named = {f"{k} ({c.log_average_miss_rate:.1%})": c for k, c in curves.items()}
    draw_curves(figure.subplots(), named, "false positives per image", (1e-3, 10))
    save(figure, path)


def plot_classified(path: Path, result: Classified) -> None:
    """The confusion matrix, and beside it the DET curve if there are two classes."""
    with_curve = len(result.labels) == 2 and len(set(result.classes.tolist())) == 2
    figure = Figure((11, 4.8) if with_curve else (7.5, 7), layout="constrained")
    panels = figure.subplots(1, 1 + with_curve, squeeze=False)[0]
    _draw_confusion(panels[0], result)
    if with_curve:
        curves = {result.labels[result.positive]: result.det_curve()}
        draw_curves(panels[1], curves, "false positives per window", (1e-4, 1))
    save(figure, path)


def draw_curves(
    axes: Axes, curves: dict[str, Curve], x_name: str, x_range: tuple[float, float]
) -> None:
    lines = [
        axes.step(c.false_per_image, c.miss_rate.clip(1e-4), where="post")[0]
        for c in curves.values()
    ]
    least = min(curve.miss_rate_at(x_range[1]) for curve in curves.values())
    axes.set(xscale="log", yscale="log", xlim=x_range, xlabel=x_name, ylabel="miss rate")
    axes.set_ylim(float(np.clip(0.8 * least, 0.004, 0.1)), 1)
    axes.set_yticks(
        [t for t in (0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1) if t >= axes.get_ylim()[0]]
    )
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=1))
    axes.yaxis.set_minor_formatter(NullFormatter())
    axes.grid(alpha=0.3)
    axes.legend(lines, map(_as_text, curves), loc="lower left")


def save(figure: Figure, path: Path) -> None:
    with replacing(path) as partial:
        figure.savefig(partial, dpi=100)


def _draw_confusion(axes: Axes, result: Classified) -> None:
    counts = result.confusion
    shares = counts / counts.sum(axis=1, keepdims=True).clip(1)
    axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    axes.set(xlabel="answer", ylabel="truth", title=f"accuracy {result.accuracy:.1%}")
    if len(counts) <= _MOST_NAMED_CLASSES:
        names = list(map(_as_text, result.labels))
        axes.set_xticks(range(len(names)), names, rotation=45, ha="right")
        axes.set_yticks(range(len(names)), names)
        for (row, column), count in np.ndenumerate(counts):
            colour = "white" if shares[row, column] > 0.5 else "black"
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)


def _as_text(label: str) -> str:
    """Matplotlib reads what lies between dollar signs as mathematics."""
    return label.replace("$", r"\$")
