"""Fast, exact multiple comparison procedures, model selection and feature screening."""

from fastmcp.comparison.adjustment import adjust
from fastmcp.comparison.assumptions import brown_forsythe, lilliefors
from fastmcp.comparison.compare import compare, compare_summary
from fastmcp.comparison.omnibus import anova, friedman, kruskal
from fastmcp.comparison.result import Comparison
from fastmcp.distributions.studentized_range import studentized_range
from fastmcp.features import *  # noqa: F403
from fastmcp.models.family import Status
from fastmcp.models.mlp import MLP, train_mlp
from fastmcp.models.polynomial import Polynomial, polyfit
from fastmcp.selection.evaluation import evaluate
from fastmcp.selection.exports import *  # noqa: F403
from fastmcp.selection.resampling import KFold
from fastmcp.selection.result import Selection
from fastmcp.selection.rules import Galindo, Occam
from fastmcp.selection.scores import Scores
from fastmcp.selection.selecting import select, select_model
from fastmcp.simulation.power import PowerScenario
from fastmcp.simulation.runner import simulate
from fastmcp.simulation.sample_size import sample_size
from fastmcp.simulation.scenario import grid
from fastmcp.simulation.selection import SelectionScenario
from fastmcp.simulation.study import Study

__all__ = [
    "MLP",
    "Comparison",
    "Galindo",
    "KFold",
    "Occam",
    "Polynomial",
    "PowerScenario",
    "Scores",
    "Selection",
    "SelectionScenario",
    "Status",
    "Study",
    "adjust",
    "anova",
    "brown_forsythe",
    "compare",
    "compare_summary",
    "evaluate",
    "friedman",
    "grid",
    "kruskal",
    "lilliefors",
    "polyfit",
    "sample_size",
    "select",
    "select_model",
    "simulate",
    "studentized_range",
    "train_mlp",
]
