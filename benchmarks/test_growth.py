"""How time and memory grow when one size of a job grows tenfold."""

import subprocess
import sys
from functools import partial

import pytest

from benchmarks import jobs
from benchmarks.contests import peak_megabytes

# The job, what grows tenfold and from where, and the factor that the job's own complexity calls for.
GROWTH = [
    ("evaluate, polynomials", jobs.polynomial_scores, "points", 1600, 10),
    ("evaluate, polynomials", jobs.polynomial_scores, "repeats", 300, 10),
    ("train_mlp", jobs.networks, "points", 500, 10),
    ("train_mlp", jobs.networks, "inputs", 5, 10),
    ("train_mlp", jobs.networks, "units", 5, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "tables", 10**4, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "points", 30, 10),
    ("compare, decisions", partial(jobs.comparisons, "reject"), "groups", 10, 100),
    ("simulate, power", jobs.power, "replicates", 10**6, 10),
    ("simulate, power", jobs.power, "groups", 10, 110),
    ("simulate, selection", jobs.selection, "replicates", 1000, 10),
]


@pytest.mark.parametrize(("name", "job", "size", "start", "allowed"), GROWTH, ids=[f"{g[0]}-{g[2]}" for g in GROWTH])
def test_growth(race, name, job, size, start, allowed):
    small, large = (partial(job(**{size: start * factor}), 1) for factor in (1, 10))
    record = race(name, small, f"{size} from {start:,}", large, target=allowed, rounds=5)
    record.update(table="growth", memory=peak_megabytes(large) / peak_megabytes(small))


def test_memory_of_a_long_study(benchmark):
    def resident(replicates):
        code = f"from benchmarks import jobs; jobs.power({replicates})(None); print(open('/proc/self/status').read())"
        status = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        return int(status.split("VmHWM:")[1].split()[0]) / 1024

    if sys.platform != "linux":
        pytest.skip("the peak resident size is read from /proc")
    resident(1)  # compiling would raise the peak
    short, long = resident(10**6), benchmark.pedantic(resident, (10**8,), rounds=1)
    note = f"A power study peaks at {short:.0f} MiB resident with 10^6 replicates, and at {long:.0f} MiB with 10^8."
    benchmark.extra_info.update(table="remarks", note=note)
