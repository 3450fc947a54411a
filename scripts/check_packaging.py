"""Install the project as its users do, each time into an empty environment. Needs uv and git.

`installs PYTHON...` runs the demo from a wheel, an sdist and a git URL, without and with the extras.
`lowest PYTHON` runs the tests on the lowest versions that pyproject.toml allows.
`wheels VERSION...` resolves the dependencies to wheels alone for each platform, with these versions of Python.
"""

import itertools
import json
import os
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
UV = [sys.executable, "-m", "uv", "--quiet"]
# Each with whether a plain `pip install` must find the wheels. No marker tells glibc 2.17, which takes --prefer-binary.
PLATFORMS = {
    "x86_64-manylinux_2_28": True,
    "aarch64-manylinux_2_28": True,
    "x86_64-manylinux_2_17": False,
    "aarch64-apple-darwin": True,
    "x86_64-apple-darwin": True,
    "x86_64-pc-windows-msvc": True,
}
VARIABLES = {name: value for name, value in os.environ.items() if name not in ("PYTHONPATH", "VIRTUAL_ENV")}


def run(*command: str | Path, folder: Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    done = subprocess.run(command, cwd=folder, env=VARIABLES, capture_output=True, text=True)
    require(done.returncode == status, f"{' '.join(map(str, command))}\n{done.stdout}{done.stderr}")
    return done


def require(holds: bool, failure: str) -> None:
    if not holds:
        sys.exit(f"FAILED: {failure}")


def install(python: str, folder: Path, *requirement: str) -> Path:
    """Returns the new environment's folder of programs."""
    run(*UV, "venv", "--clear", "--python", python, "environment", folder=folder)
    run(*UV, "pip", "install", "--python", "environment", *requirement, folder=folder)
    return folder / "environment" / ("Scripts" if os.name == "nt" else "bin")


def build(folder: Path) -> dict[str, str]:
    """The three sources, as URLs. The wheel is built from the sdist."""
    run(*UV, "build", "--out-dir", folder, folder=ROOT)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    names = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name}
    require(all(name.startswith("fastmcp/") for name in names), "the wheel installs more than one package")
    require({"fastmcp/py.typed", "fastmcp/kernels/jit.py"} <= names, "the wheel lacks py.typed or the kernels")
    require("fastmcp/kernels/groups.pyi" not in names, "the wheel holds the checkout's stand-in for the kernels")
    commit = run("git", "rev-parse", "HEAD", folder=ROOT).stdout.strip()
    return {"wheel": wheel.as_uri(), "sdist": sdist.as_uri(), "git": f"git+{ROOT.as_uri()}@{commit}"}


def check_installs(folder: Path, *pythons: str) -> None:
    for python, (kind, url), extras in itertools.product(
        pythons, build(folder).items(), ["", "[dask,excel,formula,plot,sklearn]"]
    ):
        programs, picture = install(python, folder, f"fastmcp-stats{extras} @ {url}"), folder / "demo.png"
        picture.unlink(missing_ok=True)
        demo = [programs / "fastmcp", "demo", "--json"]
        outcome = run(*demo, *(["--plot", picture] if extras else []), folder=folder)
        require(json.loads(outcome.stdout)["experiments"][0]["choice"] == 3, "the demo misses the cubic")
        if extras:
            require(picture.exists(), "the demo drew nothing")
            workbook = ROOT / "tests" / "cli" / "workbooks" / "yields.xlsx"
            model = run(
                programs / "fastmcp", "compare", workbook, "--formula", "yield ~ variety + field", folder=folder
            )
            require("on 20 rows" in model.stdout, "the workbook was misread")
        else:
            refusal = run(*demo, "--plot", picture, folder=folder, status=2).stderr
            require("'plot' extra" in refusal, f"the missing extra is not named: {refusal}")
        version = run(programs / "python", "--version", folder=folder).stdout.strip()
        print(f"ok: {version}, {kind} {extras or 'alone'}", flush=True)


def check_lowest(folder: Path, python: str) -> None:
    programs = install(python, folder, "--resolution", "lowest-direct", "--editable", f"{ROOT}[test]")
    print(run(*UV[:-1], "pip", "freeze", "--python", "environment", folder=folder).stdout, flush=True)
    # Another Numba would overwrite the checkout's cache.
    variables = VARIABLES | {"NUMBA_CACHE_DIR": str(folder / "kernels")}
    tests = subprocess.run([programs / "pytest", "-q", "-n", "2", "--dist", "loadfile"], cwd=ROOT, env=variables)
    require(not tests.returncode, "the tests on the lowest versions")


def resolve(python: str, platform: str, *options: str) -> set[str]:
    target = "--python-version", python, "--python-platform", platform, "--no-header"
    command = *UV, "pip", "compile", "pyproject.toml", *target, "--no-annotate", *options
    return set(run(*command, folder=ROOT).stdout.split())


def check_wheels(_: Path, *pythons: str) -> None:
    for python, (platform, unaided) in itertools.product(pythons, PLATFORMS.items()):
        wheels = resolve(python, platform, "--only-binary", ":all:")
        if unaided:  # pip takes the newest release, even one that it would have to build
            sources = resolve(python, platform) - wheels
            require(not sources, f"Python {python} on {platform} would build {', '.join(sorted(sources))}")
        shown = sorted(pin for pin in wheels if pin.startswith(("numba", "numpy", "scipy")))
        print(f"ok: Python {python}, {platform}: {' '.join(shown)}", flush=True)


if __name__ == "__main__":
    checks = {"installs": check_installs, "lowest": check_lowest, "wheels": check_wheels}
    require(len(sys.argv) > 2 and sys.argv[1] in checks, __doc__)
    with tempfile.TemporaryDirectory() as scratch:
        checks[sys.argv[1]](Path(scratch), *sys.argv[2:])
