"""Living in a process: signals, threads, forks, limits and imports."""

import os
import signal
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
import threadpoolctl
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays
from numpy.testing import assert_allclose, assert_array_equal
from reference import factors, signs

import pcakit
from pcakit import PCA, PCR, PCRCV, LinearRegression, _core
from pcakit._base import Run


def run(script, **environment):
    """What a script prints in a process of its own."""
    done = subprocess.run(
        [sys.executable, "-c", textwrap.dedent(script)],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def endless(columns=200):
    """Days of work in a few bytes."""
    return np.broadcast_to(np.arange(columns, dtype=float), (10**12, columns))


class Interrupted(KeyboardInterrupt):
    pass


@pytest.fixture
def interrupt_soon():
    def handler(*_):
        raise Interrupted

    previous = signal.signal(signal.SIGINT, handler)
    # The timer's thread can only run if the call releases the GIL.
    timer = threading.Timer(0.1, os.kill, (os.getpid(), signal.SIGINT))
    yield timer.start
    timer.join()
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("make", [PCA, LinearRegression, PCR])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_ctrl_c_stops_a_call_and_leaves_the_model(make, method, interrupt_soon):
    X = factors(300, 200)
    model = make().fit(X, X[:, 0] ** 2)
    before = model._to_archive().encode()
    interrupt_soon()
    with pytest.raises(Interrupted):
        getattr(model, method)(endless(), endless(1)[:, 0])
    assert model._to_archive().encode() == before


def test_ctrl_c_stops_leaving_out_rows(interrupt_soon):
    scores = np.random.default_rng(0).random((2000, 1000)) * np.linspace(2, 1, 1000)
    interrupt_soon()
    with pytest.raises(Interrupted):
        _core.leave_one_out(scores, scores[:, :1], np.ones(2000), 1000, False, Run(threads=1))


def test_fit_fork_fit():
    script = """
        import os, numpy, pcakit
        X = numpy.random.default_rng(0).random((50_000, 50))
        parent = pcakit.PCA(2, n_jobs=2).fit(X)
        if (child := os.fork()) == 0:
            os._exit(int((pcakit.PCA(2, n_jobs=2).fit(X).components_ != parent.components_).any()))
        print(parent.report_.threads, os.waitpid(child, 0)[1])
    """
    assert run(script) == "2 0"


def test_one_model_serves_many_threads():
    X = factors(20_000, 30)
    expected = PCA(5).fit([X]).transform(X)
    unsolved = PCA(5).partial_fit(X)
    with ThreadPoolExecutor(8) as pool:
        for scores in pool.map(unsolved.transform, [X] * 32):
            assert_array_equal(scores, expected)


def test_threads_follow_the_limits_on_the_process():
    script = "import os, pcakit; {}; print(pcakit._core.default_threads())"
    assert run(script.format("pass"), OMP_NUM_THREADS="1") == "1"
    assert run(script.format("os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])")) == "1"


def test_joblib_workers_do_not_oversubscribe():
    X, workers = factors(50_000, 50), max(2, joblib.cpu_count())
    fits = joblib.Parallel(workers)(joblib.delayed(PCA(2).fit)(X) for _ in range(2))
    assert [fit.report_.threads for fit in fits] == [1, 1]


def test_what_cannot_fit_is_refused_with_its_size():
    wide = np.broadcast_to(np.float32(1), (10**6, 10**6))
    for call in (PCA().fit, pcakit.cov, pcakit.vif, lambda X: LinearRegression().fit(X, X[:, 0])):
        with pytest.raises(MemoryError, match=r"needs [\d.]+ GB of memory.*fewer"):
            call(wide)


def test_under_a_memory_cap():
    script = """
        import resource, numpy, pcakit
        from scipy import sparse
        rng = numpy.random.default_rng(0)
        X = sparse.random(20_000, 10_000, 1e-3, "csr", random_state=rng)
        X = X @ sparse.diags(1 / numpy.arange(1, 10_001))
        mapped = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (mapped + 500_000_000,) * 2)
        print(pcakit.PCA(3, n_jobs=2).fit(X).report_.solver)
        try:
            pcakit.PCA(3, svd_solver="covariance_eigh").fit(X)
        except MemoryError as error:
            print(error)
    """
    solver, message = run(script).splitlines()
    assert solver == "lanczos"
    assert "may use 0." in message


def test_more_than_two_to_the_31_cells():
    n = 2**31 // 32 + 64
    pattern = np.tile(signs(8)[0].astype(np.int8), n // 8 + 4)
    X = np.lib.stride_tricks.sliding_window_view(pattern, 32)[:n]
    assert X.size > 2**31
    assert_allclose(PCA(1).fit(X).explained_variance_, [32 * n / (n - 1)], rtol=1e-12)


def test_small_fits_do_not_leak():
    script = """
        import resource, numpy, pcakit
        X = numpy.random.default_rng(0).random((20, 3))
        def peak_after(fits):
            for _ in range(fits // 2):
                pcakit.PCA(2).fit(X).transform(X), pcakit.LinearRegression().fit(X, 0).coef_
            return int(open("/proc/self/statm").read().split()[1]) * resource.getpagesize()
        print(-peak_after(2000) + peak_after(100_000))
    """
    assert int(run(script)) < 500_000  # under 5 bytes a fit


def test_import_loads_only_numpy():
    script = """
        import sys, pcakit
        pcakit.PCA(1).fit([[1, 2], [3, 5]]).transform([[1, 2]])
        print({"pandas", "scipy", "sklearn", "matplotlib", "pyarrow", "dask"} & set(sys.modules))
    """
    assert run(script) == "set()"


def test_the_instruction_set_can_be_chosen():
    script = """
        try:
            import pcakit
            print(pcakit._core.__name__)
        except ImportError as error:
            print(error)
    """
    for variant in _core.runnable_variants():
        assert run(script, PCAKIT_ISA=variant) == f"pcakit._core_{variant}"
    assert run(script, PCAKIT_ISA="") == f"pcakit._core_{_core.runnable_variants()[0]}"
    assert "PCAKIT_ISA=mmx cannot run here" in run(script, PCAKIT_ISA="mmx")


def test_threads_follow_threadpoolctl():
    X = factors(50_000, 50)
    with threadpoolctl.threadpool_limits(1):
        assert PCA(2).fit(X).report_.threads == 1
        assert PCA(2, n_jobs=2).fit(X).report_.threads == 2


@pytest.mark.parametrize("call", ["model.transform(X)", "pcakit.PCA(2).fit(endless)"])
def test_python_exits_with_a_daemon_thread_inside_a_call(call):
    script = f"""
        import threading, time, numpy, pcakit
        X = numpy.random.default_rng(0).random((20_000, 20))
        model, endless = pcakit.PCA(2).fit(X), numpy.broadcast_to(X[0], (10**13, 20))
        def serve():
            while True:
                {call}
        threading.Thread(target=serve, daemon=True).start()
        class Slow:
            def __del__(self, sleep=time.sleep):
                sleep(0.1)  # so that the thread asks for the GIL while Python shuts down
        slow = Slow()
        time.sleep(0.1)
        print("done")
    """
    assert run(script) == "done"


def test_a_large_eigenproblem_runs_on_our_own_threads():
    script = """
        import sys, numpy, pcakit
        X = numpy.diag(numpy.r_[1e3, 1e2, numpy.ones(2998)])
        pca = pcakit.PCA(2, svd_solver="covariance_eigh").fit(X)
        print("scipy" in sys.modules, abs(pca.components_).argmax(axis=1))
    """
    assert run(script) == "False [0 1]"


@settings(max_examples=400)
@given(
    X=arrays.arrays(
        arrays.floating_dtypes() | arrays.integer_dtypes() | arrays.boolean_dtypes(),
        arrays.array_shapes(min_dims=2, max_dims=2, min_side=0, max_side=12),
    ),
    call=st.sampled_from(
        [
            lambda X: PCA().fit(X).components_,
            lambda X: PCA(1, scale=True, svd_solver="lanczos").fit(X).components_,
            lambda X: PCA("mle", svd_solver="power", missing="drop").fit(X).components_,
            lambda X: PCA(0.9, svd_solver="full").fit(np.array_split(X, 2)).components_,
            lambda X: PCA("parallel").fit(X).components_,
            lambda X: LinearRegression().fit(X, 0).coef_,
            lambda X: LinearRegression(fit_intercept=False).fit(X, 0).coef_,
            lambda X: PCR().fit(X, 0).coef_,
            lambda X: PCRCV(cv=2).fit(X, 0).coef_,
            lambda X: pcakit.vif(X).fillna(1).clip(upper=2),
        ]
    ),
)
@pytest.mark.filterwarnings("ignore::pcakit.CollinearityWarning", "ignore::RuntimeWarning")
def test_any_array_gives_numbers_or_a_value_error(X, call):
    try:
        result = call(X)
    except ValueError:
        return
    assert not np.isnan(result).any()
