"""Races as tables, which read as well in a terminal as in Markdown."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from statistics import geometric_mean

from benchmarks.race import Race
from benchmarks.spec import OURS, Family, library_of

# The groups in the chart and in the overall mean: each family's main work, against its specialists.
HEADLINES = (
    *("Tree fit", "Forest fit", "Forest predict"),
    *("Boosting fit", "Boosting predict", "Boosting, one row", "TreeSHAP, 100,000 rows"),
    *("Least squares", "Lasso path, wide", "Logistic", "GLM", "GAM"),
    *("SVC fit, two classes", "SVC predict", "LinearSVC, dense", "SGD, dense"),
    *("10 neighbours", "k-means", "HDBSCAN"),
    *("PCA, narrow", "PCA, hundreds of columns", "RBM, batches of 64"),
)


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in lines)


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}" if seconds < 999 else f"{seconds:.0f} s"
    return f"{seconds * 1e6:.3g} µs"


def _figure(value: float | None, form: str) -> str:
    return "n/a" if value is None else form.format(value)


def _note(race: Race, contender: str) -> str:
    entry = race.entries[contender]
    if entry.status != "ok":
        return f"{entry.status}: {' '.join(entry.reason.replace('|', '/').split())[:100]}"
    if not race.qualifies(contender):
        return "FAILS on quality" if library_of(contender) == OURS else "outside the slack"
    if contender == OURS and race.loss_limit is None:
        return f"quality unchecked without {race.reference}"
    return "fastest peer" if contender == race.fastest_peer else ""


def title(name: str, scale: float) -> str:
    return name if scale == 1 else f"{name}, at {scale:g} times the rows"


def race_table(race: Race) -> str:
    extra = [race.extra_name] if race.extra_name else []
    header = ["Contender", "Time", "Ratio", race.loss_name, "Peak MB", *extra, "Note"]
    rows = []
    for contender, entry in race.entries.items():
        figures = [
            duration(entry.seconds),
            _figure(race.ratio(contender), "{:.2f}x"),
            _figure(entry.loss, "{:.6g}"),
            _figure(entry.megabytes, "{:.1f}"),
            *(_figure(entry.extra, "{:.4g}") for _ in extra),
        ]
        shown = figures if entry.status == "ok" else [""] * len(figures)
        rows.append([contender, *shown, _note(race, contender)])
    return table(header, rows)


@dataclass(frozen=True)
class Group:
    """Our ratios on the workloads of one group. A race that we fail has no ratio."""

    name: str
    ratios: list[float]
    target: float
    peers: list[str]
    failures: int

    @property
    def mean(self) -> float | None:
        return geometric_mean(self.ratios) if self.ratios else None

    @property
    def verdict(self) -> str:
        if self.failures:
            return f"{self.failures} failing"
        if self.mean is None:
            return "not raced"
        return "met" if self.mean >= self.target and min(self.ratios) >= 1 else "short"


def groups(races: Iterable[Race]) -> list[Group]:
    members: dict[str, list[Race]] = {}
    for race in races:
        members.setdefault(title(race.group, race.scale), []).append(race)
    return [
        Group(
            name,
            ratios=[ratio for race in same if race.qualifies(OURS) and (ratio := race.ratio())],
            target=geometric_mean(race.target for race in same),
            peers=sorted({library_of(race.fastest_peer) for race in same if race.fastest_peer}),
            failures=sum(race.failing for race in same),
        )
        for name, same in members.items()
    ]


def headlines(races: Iterable[Race]) -> list[Group]:
    by_name = {group.name: group for group in groups(races)}
    return [by_name[name] for name in HEADLINES if name in by_name]


def summary_table(races: Iterable[Race]) -> str:
    header = ["Work", "Inputs", "Geometric mean", "Lowest", "Target", "Fastest peers"]
    rows = [
        [
            group.name,
            str(len(group.ratios)),
            _figure(group.mean, "{:.2f}x"),
            _figure(min(group.ratios, default=None), "{:.2f}x"),
            f"{group.target:.3g}x, {group.verdict}",
            ", ".join(group.peers),
        ]
        for group in groups(races)
    ]
    return table(header, rows)


def loss_table(races: Sequence[Race]) -> str:
    """Each peer's loss over ours, where all contenders gave one."""
    races = [race for race in races if all(entry.loss for entry in race.entries.values())]
    peers = [contender for contender in races[0].entries if contender != OURS]
    losses = [{name: entry.loss or 0 for name, entry in race.entries.items()} for race in races]
    rows = [
        [race.input, f"{loss[OURS]:.4g}", *(f"{loss[peer] / loss[OURS]:.3f}" for peer in peers)]
        for race, loss in zip(races, losses, strict=True)
    ]
    means = [geometric_mean(loss[peer] / loss[OURS] for loss in losses) for peer in peers]
    rows.append(["Geometric mean", "", *(f"{mean:.3f}" for mean in means)])
    return table(["Input", "Our held-out loss", *(f"{peer}'s, over ours" for peer in peers)], rows)


def machines(races: Iterable[Race]) -> str:
    described = {"{cpu} ({simd}), cores: {cores}".format(**race.machine) for race in races}
    return f"Measured on {'; '.join(sorted(described))}."


def family_page(name: str, family: Family, races: Sequence[Race]) -> str:
    versions = {
        f"{library_of(contender)} {entry.version}"
        for race in races
        for contender, entry in race.entries.items()
        if entry.version
    }
    parts = [
        f"# Benchmarks: {family.title}",
        f"Written by `python -m benchmarks {name} --write`, by [this method](../benchmarks.md). "
        "A ratio is the fastest peer's time over the contender's, so above 1 is faster.",
        family.notes,
        f"{machines(races)} Versions: {', '.join(sorted(versions, key=str.lower))}.",
        loss_table(races) if family.compares_losses else "",
        summary_table(races),
        *(f"## {title(race.name, race.scale)}\n\n{race_table(race)}" for race in races),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def with_summary(page: str, families: Mapping[str, Sequence[Race]]) -> str:
    """Return `page` with the text between its two summary marks rewritten."""
    mark = "<!-- summary -->"
    before, _, after = page.split(mark)
    races = [race for family in families.values() for race in family]
    means = [group.mean for group in headlines(races) if group.mean]
    overall = geometric_mean(means) if means else None
    links = ", ".join(f"[{name}](benchmarks/{name}.md)" for name in families)
    parts = [
        "![Ratio to the fastest peer, for each kind of work](benchmarks/speed.svg)",
        f"The geometric mean of these bars is {_figure(overall, '{:.1f}x')}. All the races:",
        summary_table(race for race in races if race.fastest_peer or race.failing),
        f"{machines(races)} Every time, loss and memory figure: {links}.",
    ]
    return "\n\n".join([before + mark, *parts, mark + after])
