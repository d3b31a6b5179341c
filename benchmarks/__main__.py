"""Race classica against the fastest specialist libraries."""

import argparse
import pkgutil
import re
import sys
from dataclasses import replace

from benchmarks import families, report, results
from benchmarks.cache import HOME
from benchmarks.environment import PeerEnvironment
from benchmarks.race import ROOT, Launcher, Race
from benchmarks.spec import CORES, OURS, Workload, library_of, load_family

RESULTS = ROOT / "benchmarks" / "results"
PAGES = ROOT / "docs" / "benchmarks"


def parse(arguments: list[str] | None) -> argparse.Namespace:
    known = [module.name for module in pkgutil.iter_modules(families.__path__)]
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("families", nargs="*", metavar="family", help=f"any of {', '.join(known)}; default all")
    add("--only", default="", metavar="PATTERN", help="regular expression for workload names")
    add("--contenders", type=lambda text: text.lower().split(","), metavar="A,B")
    add("--scale", type=float, default=1.0, help="factor on the number of rows: 0.1, 1, 10")
    add("--repeats", type=int, default=5, metavar="N", help="most runs of a call (default 5)")
    add("--timeout", type=float, default=600, metavar="SECONDS", help="for each contender")
    add("--python", help="interpreter to create the peers' environment from")
    mode = parser.add_mutually_exclusive_group().add_argument
    mode("--write", action="store_true", help="store the results and rewrite the family's page")
    mode("--reuse", action="store_true", help="take peers' figures from their last run here")
    mode("--list", action="store_true", help="list workloads and contenders")
    mode("--report", action="store_true", help="rewrite the summary and chart from stored results")
    options = parser.parse_args(arguments)
    if unknown := set(options.families) - set(known):
        parser.error(f"no family {', '.join(sorted(unknown))}; choose from {', '.join(known)}")
    if options.scale <= 0 or options.repeats < 1:
        parser.error("--scale and --repeats must be positive")
    try:
        options.only = re.compile(options.only, re.IGNORECASE)
    except re.error as error:
        parser.error(f"--only is not a regular expression: {error}")
    options.families = options.families or known
    return options


def chosen(name: str, options: argparse.Namespace) -> list[Workload]:
    """The family's workloads and contenders that the options select."""

    def wanted(contender: str) -> bool:
        names = {contender.lower(), library_of(contender).lower()}
        return not options.contenders or not names.isdisjoint(options.contenders)

    narrowed = [
        replace(workload, contenders={c: s for c, s in workload.contenders.items() if wanted(c)})
        for workload in load_family(f"{families.__name__}.{name}").workloads
        if options.only.search(workload.name)
    ]
    return [workload for workload in narrowed if workload.contenders]


def race_family(name: str, workloads: list[Workload], options: argparse.Namespace) -> list[Race]:
    module = f"{families.__name__}.{name}"
    family, peers = load_family(module), PeerEnvironment(options.python)
    names = [workload.name for workload in family.workloads]
    versions = {OURS: results.our_version()} if options.write else {}
    for peer in sorted({library_of(c) for workload in workloads for c in workload.contenders}):
        if requirements := family.peers.get(peer):
            peers.install(requirements)
            versions[peer] = peers.version(requirements[0])

    launcher = Launcher(peers.command, options.scale, options.repeats, options.timeout)
    last_path = HOME / "last" / f"{name}-{CORES}-cores.json"
    last = {
        race.name: race.entries for race in results.load(last_path) if race.scale == options.scale
    }
    races = []
    for workload in workloads:
        print(f"\n{report.title(workload.name, options.scale)}", flush=True)
        race = Race.of(workload, options.scale, results.describe_machine())
        earlier = last.get(race.name, {})
        launcher.prepare(module, workload.name)
        for contender in workload.contenders:
            library, entry = library_of(contender), earlier.get(contender)
            if not (options.reuse and library != OURS and entry and entry.status == "ok"):
                entry = launcher.run(module, workload.name, contender)
                entry.version = entry.version or versions.get(library, "")
            race.entries[contender] = entry
            results.store(last_path, [replace(race, entries=earlier | race.entries)], names)
        print(report.race_table(race), flush=True)
        races.append(race)
        if options.write:
            stored = results.store(RESULTS / f"{name}.json", [race], names)
            PAGES.mkdir(exist_ok=True)
            (PAGES / f"{name}.md").write_text(report.family_page(name, family, stored), "utf-8")
    return races


def write_summary() -> None:
    from benchmarks import chart

    stored = {
        path.stem: [race for race in results.load(path) if race.scale == 1]
        for path in sorted(RESULTS.glob("*.json"))
    }
    if not any(stored.values()):
        sys.exit("There are no stored results at scale 1; race a family with --write first.")
    page = PAGES.with_suffix(".md")
    page.write_text(report.with_summary(page.read_text("utf-8"), stored), "utf-8")
    races = [race for family in stored.values() for race in family]
    chart.draw(report.headlines(races), PAGES / "speed.svg")
    print(report.summary_table(races))


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    if options.report:
        write_summary()
        return 0
    selected = {name: found for name in options.families if (found := chosen(name, options))}
    if not selected:
        sys.exit("No workload matches --only and --contenders; --list shows them.")
    if options.list:
        rows = [[n, w.name, ", ".join(w.contenders)] for n in selected for w in selected[n]]
        print(report.table(["Family", "Workload", "Contenders"], rows))
        return 0
    races = [race for name in selected for race in race_family(name, selected[name], options)]
    print(f"\n{report.summary_table(races)}\n\n{report.machines(races)}")
    return int(any(race.failing for race in races))


if __name__ == "__main__":
    sys.exit(main())
