"""A column of any kind along an axis."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from classica.data.schema import Schema
from classica.errors import listing
from classica.explain.features import Feature
from classica.plot.canvas import Axes, distinct_labels, inches_of, matplotlib, palette, plain

_LEVELS_PER_INCH = 4.5
_DAY = 86400


class Ruler:
    """Gives each of a column's values a place: a slot for a level, and one for missing values."""

    def __init__(self, feature: Feature, values: np.ndarray, ax: Axes, side: str = "x") -> None:
        self.feature, self.ax, self.side = feature, ax, side
        self.inches = inches_of(ax)["xy".index(side)]
        present = values[~np.isnan(values)]
        self.has_missing = len(present) < len(values)
        if feature.levels is None:
            ends = self._numbers(present) if len(present) else np.zeros(1)
            self.low, self.high = float(ends.min()), float(ends.max())
            self.span = self.high - self.low or abs(self.high) or 1
            self.missing_at = self.high + 0.18 * self.span
            self.is_whole = not feature.time and bool((present == np.rint(present)).all())
            return
        codes = np.unique(present).astype(np.intp)
        most = max(12, int(_LEVELS_PER_INCH * self.inches))
        commonest = np.argsort(-feature.levels.shares[codes], kind="stable")[:most]
        self.n_levels, self.codes = len(codes), np.sort(codes[commonest])
        self.missing_at = len(self.codes)

    @property
    def has_slots(self) -> bool:
        return self.feature.levels is not None

    def place(self, values: np.ndarray, jitter: bool = False) -> np.ndarray:
        """NaN for a level that is too rare to be shown. `jitter` spreads the rows of a slot."""
        missing = np.isnan(values)
        if self.feature.levels is None:
            places, width = self._numbers(values), 0.06 * self.span * missing
        else:
            slots = np.full(len(self.feature.levels) + 1, np.nan)
            slots[self.codes] = np.arange(len(self.codes))
            places, width = slots[np.nan_to_num(values, nan=-1).astype(np.intp)], 0.6
        places = np.where(missing, self.missing_at, places)
        if jitter:
            random = np.random.default_rng(self.feature.position)
            places += width * random.uniform(-0.5, 0.5, len(values))
        return places

    def label(self) -> None:
        """Name the axis and set its ticks. Call it after drawing."""
        axis = getattr(self.ax, f"{self.side}axis")
        unit = " (seconds)" if self.feature.time == "duration" else ""
        title = plain(self.feature.name + unit, int(11 * self.inches) + 6)
        if self.feature.levels is None:
            self._label_numbers(axis)
        else:
            all_names = self.feature.levels.names
            names = [all_names[code] for code in self.codes] + ["(missing)"] * self.has_missing
            _label_slots(
                axis, distinct_labels(names, 20), self.inches if self.side == "x" else None
            )
            self.ax.set(**{f"{self.side}lim": (-0.5, len(names) - 0.5)})
            if self.n_levels > len(self.codes):
                title += f"\n(the {len(self.codes)} commonest of {self.n_levels} levels)"
        axis.set_label_text(title)

    def _numbers(self, values: np.ndarray) -> np.ndarray:
        if self.feature.time != "datetime":
            return values
        return values / _DAY + matplotlib("dates").date2num(np.datetime64(0, "s"))

    def _label_numbers(self, axis: Any) -> None:
        if self.feature.time == "datetime":
            dates = matplotlib("dates")
            axis.set_major_locator(dates.AutoDateLocator(minticks=3, maxticks=7))
            axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))
        else:
            ticker, size = matplotlib("ticker"), max(abs(self.low), abs(self.high))
            axis.set_major_locator(
                ticker.MaxNLocator("auto", steps=[1, 2, 5, 10], integer=self.is_whole)
            )
            if 1e4 < size < min(1e9, 100 * self.span):
                axis.set_major_formatter(ticker.EngFormatter(sep=""))  # 200k
        if self.has_missing:
            ticks, formatter = axis.get_majorticklocs(), axis.get_major_formatter()
            kept = ticks[(ticks >= axis.get_view_interval()[0]) & (ticks <= self.high)]
            axis.set_ticks(kept)
            axis.set_major_formatter(formatter)
            axis.set_ticks([self.missing_at], ["(missing)"], minor=True)


def _label_slots(axis: Any, labels: list[str], inches: float | None) -> None:
    """Labels along a width of `inches` turn if they would not fit."""
    style: dict[str, Any] = {"fontsize": "small" if len(labels) > 12 else None}
    if inches is not None:
        slot = inches / len(labels)
        if 0.085 * max(map(len, labels)) > slot:
            style = {"rotation": 50, "rotation_mode": "anchor", "ha": "right", "fontsize": "small"}
    axis.set_ticks(range(len(labels)), labels, **{k: v for k, v in style.items() if v})


def two_features(schema: Schema, columns: Sequence[Any] | None) -> list[Feature]:
    """Those named, or the only two."""
    if columns is None and schema.n_columns == 2:
        return [Feature.at(schema, 0), Feature.at(schema, 1)]
    named = (
        [] if columns is None or np.ndim(columns) != 1 else [Feature.of(schema, c) for c in columns]
    )
    if len(named) != 2 or named[0].position == named[1].position:
        raise ValueError(
            f"Name two different columns in columns=, from {listing(schema.labels, 20)}."
        )
    return named


def rulers_for(features: list[Feature], values: list[np.ndarray], ax: Axes) -> list[Ruler]:
    """The first column lies across, and any second one upwards."""
    return [Ruler(f, v, ax, side) for f, v, side in zip(features, values, "xy", strict=False)]


def curve(
    ruler: Ruler,
    grid: np.ndarray,
    values: np.ndarray,
    band: Any = None,
    shift: float = 0,
    **style: Any,
) -> Any:
    """A line over numbers, and points over slots, with an optional (low, high) band.

    `shift` moves the points within their slots. Returns a handle for a legend.
    """
    ax, places = ruler.ax, ruler.place(grid)
    apart = np.isnan(grid) | ruler.has_slots
    places += apart * shift * (1 if ruler.has_slots else 0.1 * ruler.span)
    few = {"marker": "o", "markersize": 4} if len(grid) <= 12 else {}
    (line,) = ax.plot(places[~apart], values[~apart], **{"linewidth": 2, **few, **style})
    (points,) = ax.plot(places[apart], values[apart], "o", color=line.get_color(), zorder=3)
    if band is not None:
        low, high = band
        ax.fill_between(
            places[~apart],
            low[~apart],
            high[~apart],
            color=line.get_color(),
            alpha=0.2,
            linewidth=0,
        )
        ax.vlines(places[apart], low[apart], high[apart], color=line.get_color())
    return points if ruler.has_slots else line


def curves(ruler: Ruler, grid: np.ndarray, values: Any, bands: Any = None) -> list[Any]:
    """Several curves, each in its own colour, and side by side within a slot."""
    count = len(values)
    shifts = (np.arange(count) - (count - 1) / 2) * min(0.15, 0.7 / count)
    return [
        curve(ruler, grid, values[k], bands and bands[k], shifts[k], color=colour)
        for k, colour in enumerate(palette(count))
    ]


def surface(
    rulers: list[Ruler],
    grids: list[np.ndarray],
    values: np.ndarray,
    title: str,
    signed: bool = False,
) -> None:
    """A map of values over the grids of two columns, with a colour bar."""
    ax, edges = rulers[0].ax, []
    for axis, (ruler, grid) in enumerate(zip(rulers, grids, strict=True)):
        places = ruler.place(grid)
        order = np.argsort(places)[: np.count_nonzero(~np.isnan(places))]
        values, places = values.take(order, axis), places[order]
        present = places[: len(places) - ruler.has_missing * (not ruler.has_slots)]
        steps = np.diff(present) if len(present) > 1 else np.ones(1)
        borders = np.r_[
            present[:1] - steps[0] / 2, present[:-1] + steps / 2, present[-1:] + steps[-1] / 2
        ]
        if len(present) < len(places):
            borders = np.append(borders, ruler.missing_at + 0.06 * ruler.span * np.array([-1, 1]))
            values = np.insert(values, [len(present)] * bool(len(present)), np.nan, axis)
        edges.append(borders)
    reach = np.nanmax(np.abs(values))
    diverging = matplotlib("pyplot").get_cmap("RdBu_r").with_extremes(bad="#cccccc")
    style = {"cmap": diverging, "vmin": -reach, "vmax": reach} if signed else {}
    mesh = ax.pcolormesh(*edges, values.T, rasterized=True, **style)
    ax.figure.colorbar(mesh, ax=ax, label=title, aspect=30)
    for ruler in rulers:
        ruler.label()


def rug(ruler: Ruler, values: np.ndarray) -> None:
    """Marks the percentiles of a numeric column that lie in view, to show where the rows are."""
    present = values[~np.isnan(values)]
    if ruler.has_slots or not len(present):
        return
    marks = ruler.place(np.unique(np.quantile(present, np.linspace(0, 1, 101), method="nearest")))
    marks = marks[(marks >= ruler.low) & (marks <= ruler.high)]
    style: dict[str, Any] = {
        "color": "black",
        "alpha": 0.4,
        "markersize": 10,
        "markeredgewidth": 0.6,
    }
    ruler.ax.plot(
        marks, np.zeros(len(marks)), "|", transform=ruler.ax.get_xaxis_transform(), **style
    )
