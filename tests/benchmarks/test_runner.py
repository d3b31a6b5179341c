import pkgutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from benchmarks import calls, families, report, results
from benchmarks.data import Data, Dataset
from benchmarks.measure import Measurement
from benchmarks.race import Launcher, Race
from benchmarks.spec import OURS, load_family
from benchmarks.tables import to_codes


@pytest.fixture(autouse=True)
def importable_toy_family(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(Path(__file__).parent))


def launch(contender, **options):
    launcher = Launcher((sys.executable,), **options)
    return launcher.run("toy_family", "Toy: zeros", contender)


def race_of(name="a", reference="slow", **entries):
    measured = {
        c: Measurement(seconds=seconds, loss=loss) for c, (seconds, loss) in entries.items()
    }
    machine = results.describe_machine()
    return Race("Fit", name, 1.0, 2.0, "Loss", 0.05, reference, "", machine, measured)


def test_a_self_timed_call_is_reported_per_call_on_all_scaled_rows():
    found = launch("classica", scale=2)
    assert (found.status, found.seconds, found.loss, found.extra) == ("ok", 2.0, 2000, 2000)


@pytest.mark.parametrize(
    ("contender", "status", "reason"),
    [
        ("absent", "missing", "no_such_peer"),
        ("raises", "failed", "ZeroDivisionError"),
        ("dies", "failed", "exit status 7"),
    ],
)
def test_a_broken_peer_is_reported(contender, status, reason):
    found = launch(contender)
    assert found.status == status
    assert reason in found.reason


def test_a_peer_that_hangs_fails():
    assert launch("hangs", timeout=0.3) == Measurement("failed", "no answer in 0.3 s")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_peak_memory_counts_only_the_call():
    assert launch("hungry").megabytes == pytest.approx(40, abs=5)


def test_blas_overrides_do_not_reach_a_contender(monkeypatch):
    monkeypatch.setenv("OPENBLAS_CORETYPE", "Haswell")
    assert launch("environment").loss == 0


@pytest.mark.parametrize("sign", [1, -1])
def test_a_peer_outside_the_slack_is_not_the_fastest(sign):
    race = race_of(
        classica=(1, sign), slow=(9, sign), fair=(3, sign + 0.04), sloppy=(0.1, sign + 0.06)
    )
    assert (race.fastest_peer, race.ratio(), race.failing) == ("fair", 3, False)
    assert "outside the slack" in report.race_table(race)


@pytest.mark.parametrize("loss", [1.06, np.nan])
def test_poor_quality_fails_however_fast(loss):
    race = race_of(classica=(0.01, loss), slow=(9, 1))
    (group,) = report.groups([race])
    assert (group.mean, group.verdict) == (None, "1 failing")


def test_without_a_reference_the_slack_is_the_limit():
    race = race_of(reference=None, classica=(1, 0.06), peer=(2, 0.05))
    assert (race.failing, race.fastest_peer) == (True, "peer")


def test_an_absent_reference_is_pointed_out():
    assert "unchecked" in report.race_table(race_of(classica=(1, 5), peer=(2, 1)))


@pytest.mark.parametrize(
    ("ratios", "mean", "verdict"), [((2, 8), 4, "met"), ((0.5, 32), 4, "short")]
)
def test_a_target_needs_the_geometric_mean_and_no_loss(ratios, mean, verdict):
    (group,) = report.groups(race_of(classica=(1, 1), slow=(r, 1)) for r in ratios)
    assert (group.mean, group.verdict) == (pytest.approx(mean), verdict)


def test_results_merge_by_workload(tmp_path):
    path = tmp_path / "family.json"
    a, b, gone = (race_of(name, slow=(1, 1)) for name in ("a", "b", "gone"))
    results.store(path, [b, gone, race_of("a", slow=(5, 1))], [a.name, b.name, gone.name])
    results.store(path, [a], [a.name, b.name])
    assert results.load(path) == [a, b]


def test_the_summary_replaces_only_its_own_part_of_the_page():
    page = (Path(__file__).parents[2] / "docs" / "benchmarks.md").read_text("utf-8")
    stored = {"toy": [race_of(classica=(1, 1), slow=(7, 1))]}
    written = report.with_summary(page, stored)
    assert "7.00x" in written
    assert written.endswith(page[page.index("## Running them") :])
    assert report.with_summary(written, stored) == written


@pytest.mark.parametrize("scale", [0.1, 1, 10])
@pytest.mark.parametrize("container", [np.asarray, pd.DataFrame])
def test_scaling_keeps_held_out_rows_out_of_training(scale, container):
    ids = np.arange(100)
    data = Dataset("ids", "regression", lambda _: (container(ids[:, None]), ids)).split()(scale)
    assert (len(data.X), len(data.X_test)) == (80 * scale, 20 * scale)
    assert set(data.y).isdisjoint(data.y_test)
    np.testing.assert_array_equal(np.ravel(data.X), data.y)


def test_codes_rank_text_and_fill_or_keep_gaps():
    frame = pd.DataFrame({"text": ["b", None, "a", "b"], "number": [1.0, 2.0, np.nan, 9.0]})
    np.testing.assert_array_equal(to_codes(frame).T, [[1, 1, 0, 1], [1, 2, 2, 9]])
    assert np.isnan(to_codes(frame, keep_missing=True)).sum() == 2


def test_log_loss_takes_one_column_or_all():
    data = Data(None, y_test=np.array([0, 1]), task="binary")
    for probabilities in ([0.2, 0.5], [[0.8, 0.2], [0.5, 0.5]]):
        assert calls.log_loss(data, probabilities) == pytest.approx(-np.log(0.4) / 2)


@pytest.mark.parametrize("name", [m.name for m in pkgutil.iter_modules(families.__path__)])
def test_a_family_is_well_formed(name):
    workloads = load_family(f"benchmarks.families.{name}").workloads
    assert len({workload.name for workload in workloads}) == len(workloads)
    for workload in workloads:
        assert OURS in workload.contenders
        assert workload.quality.reference in {None, *workload.contenders}
