import threading

import numpy as np
import pytest

from fastmcp._core.pieces import cut_into_pieces
from fastmcp._core.threads import cached_property, for_each_on_threads, map_on_threads


@pytest.mark.parametrize("n_jobs", [1, 2, 64])
@pytest.mark.parametrize(("items", "seconds", "multiple"), [(1, 1.0, 8), (1001, 1e-3, 8), (10**6, 1e-7, 32), (7, 0, 1)])
def test_pieces_cover_the_items_in_whole_multiples(items, seconds, multiple, n_jobs):
    parts = cut_into_pieces(items, seconds, n_jobs, multiple)
    assert [0] + [part.stop for part in parts] == [part.start for part in parts] + [items]
    assert all(part.start % multiple == 0 and part.start < part.stop for part in parts)


def test_a_cached_property_holds_up_no_other_object():
    both_inside = threading.Barrier(2, timeout=20)

    class Slow:
        @cached_property
        def arrival(self):
            return both_inside.wait()

    objects = [Slow(), Slow()]
    arrivals = map_on_threads(lambda each: each.arrival, objects, 2)
    assert sorted(arrivals) == [0, 1]
    assert [each.arrival for each in objects] == arrivals


@pytest.mark.parametrize("in_caller", [False, True])
def test_an_exception_on_any_thread_ends_endless_work(in_caller):
    def work(_):
        if (threading.current_thread() is caller) == in_caller:
            raise KeyError("stop")

    caller = threading.current_thread()
    with pytest.raises(KeyError, match="stop"):
        for_each_on_threads(work, iter(int, 1), 3)


def test_the_earliest_exception_comes_out():
    later_failed = threading.Event()

    def work(task):
        if task == 0:
            later_failed.wait(20)
        later_failed.set()
        raise KeyError(f"task {task}")

    for _ in range(20):
        later_failed.clear()
        with pytest.raises(KeyError, match="task 0"):
            for_each_on_threads(work, range(9), 2)


def test_all_threads_handle_floating_point_errors_alike():
    all_started = threading.Barrier(2, timeout=20)
    with np.errstate(under="raise"):
        assert map_on_threads(lambda _: (all_started.wait(), np.geterr()["under"])[1], [0, 1], 2) == ["ignore"] * 2
