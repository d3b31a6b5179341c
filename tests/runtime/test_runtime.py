import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import classica as cl
from classica import _core
from classica._core import Context
from classica.runtime.extras import import_extra

X = np.random.default_rng(0).normal(size=(3000, 4))
Y = X[:, 0] * X[:, 1]


def forest(**parameters):
    return cl.RandomForestRegressor(**{"n_estimators": 6, "random_state": 0, **parameters})


def run_python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_thread_counts(monkeypatch):
    usable = Context().threads
    assert 1 <= usable <= os.cpu_count()
    assert [Context(n).threads for n in (-1, -2, -999, 7)] == [usable, max(usable - 1, 1), 1, 7]
    if os.name == "posix":  # elsewhere the C library may hold its own copy of the environment
        monkeypatch.setenv("OMP_NUM_THREADS", "1")
        assert Context().threads == 1


def test_threadpoolctl_limits_the_default_and_restores_it():
    usable = Context().threads
    with threadpool_limits(1, user_api="classica") as limits:
        assert limits.get_original_num_threads()["classica"] == usable
        assert (Context().threads, Context(3).threads) == (1, 3)
    assert Context().threads == usable


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs CPU affinity")
def test_affinity_limits_the_default():
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(allowed)])
    try:
        assert Context().threads == 1
    finally:
        os.sched_setaffinity(0, allowed)


def test_python_threads_share_the_pool_and_a_model():
    model = forest(n_jobs=3).fit(X, Y)
    expected = forest(n_jobs=1).fit(X, Y).predict(X)

    def predict(k):
        return (model if k % 4 else forest(n_jobs=2).fit(X, Y)).predict(X)

    with ThreadPoolExecutor(4) as threads:
        for predicted in threads.map(predict, range(16)):
            np.testing.assert_array_equal(predicted, expected)


@pytest.mark.skipif(sys.platform != "linux", reason="counts threads in /proc")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_starts_its_own_threads():
    expected = forest(n_jobs=3).fit(X, Y).predict(X)
    if (child := os.fork()) == 0:
        status = 1
        try:
            signal.signal(signal.SIGALRM, signal.SIG_DFL)
            signal.alarm(60)
            same = np.array_equal(forest(n_jobs=3).fit(X, Y).predict(X), expected)
            status = 0 if same and len(os.listdir("/proc/self/task")) >= 3 else 2
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs timer signals")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_ctrl_c_stops_the_core_and_keeps_the_earlier_fit(n_jobs, monkeypatch):
    model = forest(n_jobs=n_jobs).fit(X, Y)
    expected, grow, contexts = model.predict(X), _core.forest.grow_forest, []

    def grow_with_alarm(context, *arguments):
        contexts.append(context)
        signal.setitimer(signal.ITIMER_REAL, 0.02)
        return grow(context, *arguments)

    monkeypatch.setattr(_core.forest, "grow_forest", grow_with_alarm)
    handler = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            model.set_params(n_estimators=50_000, max_depth=5).fit(X, -Y)
    finally:
        signal.signal(signal.SIGALRM, handler)
    assert contexts[0].done < 50_000
    np.testing.assert_array_equal(model.predict(X), expected)


def test_progress_bar(capsys):
    forest().fit(X, Y)
    assert capsys.readouterr() == ("", "")
    forest(verbose=True).fit(X, Y)
    assert "6/6" in capsys.readouterr().err


@pytest.mark.parametrize("source", [int, np.random.default_rng, np.random.RandomState])
def test_seeds(source):
    first, again, other = (forest(random_state=source(k)).fit(X, Y).predict(X) for k in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_a_level_can_be_forced_and_import_is_lazy():
    code = "import sys, classica; print(classica._core.simd_level, 'sklearn' in sys.modules)"
    assert run_python(code, CLASSICA_SIMD="baseline").stdout.split() == ["baseline", "False"]
    assert "ImportError: CLASSICA_SIMD is 'mmx'" in run_python(code, CLASSICA_SIMD="mmx").stderr


def test_show_config(capsys):
    cl.show_config()
    facts = dict(line.split(maxsplit=1) for line in capsys.readouterr().out.splitlines())
    assert (facts["classica"], facts["threads"]) == (cl.__version__, str(Context().threads))


def test_a_missing_package_names_its_extra():
    with pytest.raises(ImportError, match="'plot' extra"):
        import_extra("absent_package.module", "plot")
