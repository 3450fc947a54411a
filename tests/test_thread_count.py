import joblib
import pytest

from fastmcp._core import threads
from fastmcp._core.threads import thread_count


@pytest.fixture
def quota_of_six(monkeypatch):
    monkeypatch.setattr(joblib, "cpu_count", lambda: 6)
    threads._usable_cores.cache_clear()
    yield
    threads._usable_cores.cache_clear()


@pytest.mark.usefixtures("quota_of_six")
def test_it_counts_as_joblib_does():
    assert [thread_count(n) for n in (None, -1, -2, -99, 9, 2.0)] == [6, 6, 5, 1, 9, 2]
    for configured, expected in (1, 1), (3, 3), (-2, 5), (None, 6):
        with joblib.parallel_config(n_jobs=configured):
            assert [thread_count(n) for n in (None, -1, 2)] == [expected, 6, 2]


def test_a_changed_limit_is_seen(monkeypatch):
    assert thread_count(None) == joblib.cpu_count()
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    assert thread_count(None) == 1


@pytest.mark.parametrize("n_jobs", [0, 1.5, -1.5, True, "2", float("nan"), float("inf")])
def test_other_values_are_refused(n_jobs):
    with pytest.raises(ValueError, match="n_jobs must be"):
        thread_count(n_jobs)
