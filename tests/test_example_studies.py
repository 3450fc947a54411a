import runpy
from pathlib import Path

from matplotlib import pyplot

EXAMPLES = Path(__file__).resolve().parents[1] / "examples"


def run(name, folder, **sizes):
    pyplot.switch_backend("agg")
    result = runpy.run_path(str(EXAMPLES / f"{name}.py"))["main"](folder=folder, **sizes)
    assert (folder / f"{name}.png").read_bytes().startswith(b"\x89PNG")
    return result, (folder / f"{name}.md").read_text("utf-8")


def test_leaving_many_out_finds_a_small_model_more_often(tmp_path):
    study, table = run("leave_many_out", tmp_path, replicates=200)
    correct = study.to_frame().set_index(["coefficients", "rule"]).correct["x4"]
    assert correct["leave 25 out"] > 0.8 > 0.7 > correct["leave one out"]
    assert table.count("leave 25 out") == 4


def test_the_four_experiments(tmp_path):
    _, table = run("four_experiments", tmp_path, curves=50, networks=1, units=[1])
    assert table.count("galindo") == 4


def test_the_new_procedure(tmp_path):
    study, table = run("new_procedure", tmp_path, replicates=64)
    frame = study.to_frame().query("errors == 'normal' and effect == 2").groupby("method").per_pair.mean()
    assert abs(frame["hall"] - frame["games-howell"]) < 0.1  # there is no skewness to correct
    assert table.count("large in small groups") == 3
