"""What all plots share: axes, colours, and the user's names as plain text."""

import colorsys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from classica.explain.outputs import require_fitted
from classica.rules import integer
from classica.runtime.extras import import_extra

if TYPE_CHECKING:
    from matplotlib.axes import Axes
else:
    Axes = Any

BLUE, RED, GREY, INK = "#2a6fb0", "#d1453b", "#9a9a9a", "#333333"
COUNT = integer(1)
MOST_POINTS = 5000  # in a scatter plot; more rows are sampled
_MOST_IN_LEGEND = 20
_MOST_LETTERS = 34


def matplotlib(module: str) -> Any:
    return import_extra(f"matplotlib.{module}", "plot")


def require_kind(model: Any, attribute: str, plot: str, kinds: str) -> None:
    """Refuse a model that is not fitted, or that lacks what the plot draws."""
    require_fitted(model, f"plot.{plot}")
    if not hasattr(model, attribute):
        raise TypeError(f"plot.{plot} is for {kinds}, not this {type(model).__name__}.")


def axes(ax: Axes | None, width: float = 6.4, height: float = 4.2) -> Axes:
    """The user's axes, or those of a new figure of this many inches."""
    return panels(ax, 1, width, height)[0]


def panels(given: Any, count: int, width: float, height: float, across: int = 3) -> np.ndarray:
    """`count` axes: the user's, or new ones of this size each."""
    if given is not None:
        if np.size(given) != count:
            raise ValueError(f"This plot needs {count} axes in ax; got {np.size(given)}.")
        return np.ravel(given)
    across = min(across, count)
    down = -(-count // across)
    figure = matplotlib("pyplot").figure(
        figsize=(width * across, height * down), layout="constrained"
    )
    made = np.array([figure.add_subplot(down, across, k + 1) for k in range(count)])
    for ax in made:
        ax.spines[["top", "right"]].set_visible(False)
    return made


def small_panels(given: Any, count: int) -> np.ndarray:
    """Small panels, three across, or four in a square. One alone is larger."""
    width, height = (6.4, 4.2) if count == 1 else (3.9, 3.1)
    return panels(given, count, width, height, across=2 if count == 4 else 3)


def inches_of(ax: Axes) -> np.ndarray:
    """The width and the height."""
    return np.array([ax.bbox.width, ax.bbox.height]) / ax.figure.dpi


def share_heights(drawn: np.ndarray) -> None:
    """One vertical scale for all panels, so that their sizes compare."""
    limits = np.array([ax.get_ylim() for ax in drawn])
    for ax in drawn:
        ax.set_ylim(limits.min(), limits.max())


def row_axes(
    ax: Axes | None, names: Sequence[str], most_letters: int = _MOST_LETTERS, height: float = 0.3
) -> Axes:
    """Axes with a row for each name, from the top down: row i is at height i."""
    labels = distinct_labels(names, most_letters)
    width = 5.6 + 0.085 * max(map(len, labels), default=0)
    ax = axes(ax, width, 1.2 + height * len(labels))
    ax.set_yticks(range(len(labels)), labels)
    ax.set_ylim(len(labels) - 0.4, -0.6)
    ax.tick_params(axis="y", length=0)
    return ax


def shortened(text: object, most: int = _MOST_LETTERS, cut: int | None = None) -> str:
    """One line of at most `most` letters. A longer one loses those from `cut` on, or its middle."""
    line = "".join(letter if letter.isprintable() else " " for letter in str(text))
    if len(line) <= most:
        return line
    cut = most // 2 if cut is None else cut
    return f"{line[:cut]}…{line[len(line) - (most - 1 - cut) :]}"


def escaped(text: str) -> str:
    """matplotlib reads what stands between two dollar signs as mathematics."""
    return text.replace("$", r"\$")


def plain(text: object, most: int = 60) -> str:
    return escaped(shortened(text, most))


def distinct_labels(names: Iterable[object], most: int = _MOST_LETTERS) -> list[str]:
    """Short labels, cut at whichever place keeps most of them apart."""
    names = list(names)
    cuts = (most // 2, most // 5, most - 1 - most // 5)
    labels = max(
        ([shortened(n, most, cut) for n in names] for cut in cuts), key=lambda s: len(set(s))
    )
    return [escaped(label) for label in labels]


def palette(count: int) -> np.ndarray:
    """Colours that are easy to tell apart, as rows of red, green and blue."""
    paired = np.array(matplotlib("pyplot").get_cmap("tab20").colors)
    fixed = np.delete(np.vstack([paired[::2], paired[1::2]]), [7, 17], axis=0)  # grey means noise
    more = [
        colorsys.hsv_to_rgb(k * 0.618 % 1, 0.65, 0.9 - k % 3 / 6) for k in range(count - len(fixed))
    ]
    return np.vstack([fixed, *more])[:count]


def legend(ax: Axes, handles: Sequence[Any], names: Sequence[object], title: str = "") -> None:
    """Beside the axes, where it hides nothing."""
    if not handles:
        return
    labels = distinct_labels(names, 26)
    if (more := len(handles) - _MOST_IN_LEGEND) > 0:
        kept = _MOST_IN_LEGEND - 1
        handles, labels = (
            [*handles[:kept], marker("none")],
            [*labels[:kept], f"and {more + 1} more"],
        )
    box = ax.legend(
        handles,
        ["-"] * len(labels),
        title=plain(title, 26) or None,
        loc="upper left",
        bbox_to_anchor=(1, 1),
        frameon=False,
        fontsize="small",
        labelspacing=0.3,
        alignment="left",
    )
    # Set afterwards, as matplotlib would drop a label that starts with an underscore.
    for text, label in zip(box.get_texts(), labels, strict=True):
        text.set_text(label)


def marker(colour: Any, **style: Any) -> Any:
    """A legend's handle."""
    return matplotlib("lines").Line2D([], [], **{"marker": "o", "ls": "", "color": colour, **style})


def dots(ax: Axes, x: np.ndarray, y: np.ndarray, **style: Any) -> Any:
    """A scatter plot whose points shrink as they grow in number."""
    size = float(np.clip(400 / np.sqrt(len(x) + 1), 5, 24))
    return ax.scatter(x, y, **{"s": size, "linewidths": 0, "alpha": 0.75, **style})


def zero_line(ax: Axes, vertical: bool = False, at: float = 0) -> None:
    (ax.axvline if vertical else ax.axhline)(at, color=GREY, linewidth=0.8, zorder=0.9)


def whole_ticks(axis: Any) -> None:
    axis.set_major_locator(matplotlib("ticker").MaxNLocator("auto", integer=True, min_n_ticks=1))


def output_title(scale: str, names: list[str] | None) -> str:
    """The scale, with the name of its class or output if there is just one."""
    return f"{scale} of {plain(names[0], 26)}" if names and len(names) == 1 else scale


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]
