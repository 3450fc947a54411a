"""Run every benchmark, and write the tables and the chart of docs/performance.md.

Arguments go to pytest. With any, as in `-k power`, the results are printed and the page is left alone.
"""

import json
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from matplotlib.figure import Figure
from tabulate import tabulate

DOCS = Path(__file__).resolve().parents[1] / "docs"
STUDIES = (
    "test_linear_studies",
    "test_named_methods",
    "test_pair_tests",
    "test_power",
    "test_power_methods",
    "test_resampling",
    "test_selection_studies",
    "test_study_data",
    "test_users_methods",
)


def duration(seconds):
    scale, unit = next(pair for pair in [(1, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")] if seconds >= pair[0])
    return f"{seconds / scale:.3g} {unit}"


def times(ratio):
    return f"{float(f'{ratio:.3g}'):,g}x"


def speed_up(record):
    return record["theirs"] / record["ours"]


def verdict(ratio, target):
    return "" if target is None else times(target) + (", **missed**" if ratio < target else "")


def race_row(record):
    timings = {"fastmcp": duration(record["ours"]), "Against": record["peer"], "Its time": duration(record["theirs"])}
    return {
        "Job": record["job"],
        **timings,
        "Ratio": times(speed_up(record)),
        "Target": verdict(speed_up(record), record["target"]),
        "Note": record["note"],
    }


def cores_row(record):
    return {
        "Job": record["job"],
        "Against one thread": times(record["ratio"]),
        "Target": verdict(record["ratio"], record["target"]),
        "Two separate processes": times(record["control"]) if record["control"] else "",
    }


def growth_row(record):
    factors = {"Time": speed_up(record), "Memory": record["memory"], "The job's complexity": record["target"]}
    return {"Job": record["job"], "Ten times the": record["peer"]} | {name: times(x) for name, x in factors.items()}


def peak_row(record):
    rates = {"GFLOP/s": f"{record['rate'] / 1e9:.1f}", "Peak": f"{record['peak'] / 1e9:.0f}"}
    return {"Kernel": record["job"], **rates, "Proportion": f"{record['rate'] / record['peak']:.0%}"}


def file_row(record):
    slower = record["ours"] / record["theirs"]
    return {
        "100 MB of": record["job"],
        "The command": duration(record["ours"]),
        "`pandas.read_csv`": duration(record["theirs"]),
        "Times as long": times(slower) + (f", **over {record['target']}**" if slower > record["target"] else ""),
        "Memory": f"{record['memory']:,.0f} MB" + (", **over 1 GB**" if record["memory"] > 1000 else ""),
    }


def usual_table(benchmark):
    return "studies" if Path(benchmark["fullname"].partition("::")[0]).stem in STUDIES else "peers"


def sections(run, records):
    def table(name, row):
        rows = [row(record) for record in records if record["table"] == name]
        used = {heading for each in rows for heading, cell in each.items() if cell}
        filled = [{heading: cell for heading, cell in each.items() if heading in used} for each in rows]
        return tabulate(filled, "keys", "github", disable_numparse=True)

    cpu = run["machine_info"]["cpu"]
    libraries = ", ".join(f"{name} {version(name)}" for name in ("numba", "numpy", "scipy", "scikit-learn"))
    widest = next((flag for flag in ("avx512f", "avx2", "asimd") if flag in cpu.get("flags", [])), "no wide vectors")
    hardware = f"{cpu['count']} cores of an {cpu['brand_raw']} ({widest}), Python {platform.python_version()}"
    remarks = [record["note"] for record in records if record["table"] == "remarks"]
    return {
        "machine": f"Measured on {hardware}, {libraries}.",
        "peers": table("peers", race_row),
        "studies": table("studies", race_row),
        "cores": table("cores", cores_row),
        "files": table("files", file_row),
        "growth": "\n\n".join([table("growth", growth_row), *remarks]),
        "peak": table("peak", peak_row),
    }


def chart(records):
    shown = sorted((record for record in records if record["table"] == "peers"), key=speed_up)
    figure = Figure(figsize=(14, 0.3 * len(shown) + 1), layout="constrained")
    ax, labels = figure.subplots(), [f"{record['job']} / {record['peer']}".replace("`", "") for record in shown]
    bars = ax.barh(labels, [speed_up(record) - 1 for record in shown], left=1, color="#7fb2d9")
    ax.bar_label(bars, [times(speed_up(record)) for record in shown], padding=9, fontsize=8)
    ax.plot([record["target"] or float("nan") for record in shown], labels, "k|", label="target")
    ax.set(xscale="log", xlim=(0.02, 3e6), ylim=(-1, len(shown)), xlabel="times as fast as the peer")
    ax.tick_params(labelsize=8)
    ax.legend(loc="lower right")
    figure.savefig(DOCS / "performance.png", dpi=100)


def run_benchmarks(arguments):
    """What pytest-benchmark reports."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder) / "results.json"
        options = ["-q", "-rs", "-s", "--benchmark-quiet", f"--benchmark-json={results}", *arguments]
        subprocess.run([sys.executable, "-m", "pytest", "benchmarks", "--ignore", __file__, *options], check=True)
        return json.loads(results.read_text())


def rewrite_page(texts):
    page = (DOCS / "performance.md").read_text("utf-8")
    for name, text in texts.items():
        page = re.sub(f"(?s)<!-- {name} -->.*?<!-- end -->", f"<!-- {name} -->\n\n{text}\n\n<!-- end -->", page)
    (DOCS / "performance.md").write_text(page, "utf-8")


def main(arguments):
    run = run_benchmarks(arguments)
    records = [{"table": usual_table(benchmark)} | benchmark["extra_info"] for benchmark in run["benchmarks"]]
    if arguments:
        print(*sections(run, records).values(), sep="\n\n")
    else:
        rewrite_page(sections(run, records))
        chart(records)


if __name__ == "__main__":
    main(sys.argv[1:])
