"""Fast, exact multiple comparison procedures, model selection and feature screening."""

import importlib
from typing import TYPE_CHECKING

from fastmcp.assessment.confidence import confidence_set
from fastmcp.assessment.error_bars import error_rate, required_test_size, required_validation_size
from fastmcp.assessment.five_by_two import five_by_two
from fastmcp.assessment.mcnemar import mcnemar, pairwise_mcnemar
from fastmcp.assessment.nested import nested_cv
from fastmcp.comparison.assumptions import brown_forsythe, lilliefors
from fastmcp.comparison.compare import compare, compare_summary
from fastmcp.comparison.contrasting import contrasts
from fastmcp.comparison.estimates import Estimates
from fastmcp.comparison.omnibus import anova, friedman, kruskal
from fastmcp.comparison.result import Comparison
from fastmcp.data.resampling import Bootstrap, Holdout, KFold, LeaveOneOut
from fastmcp.distributions.max_t import max_t
from fastmcp.distributions.studentized_range import studentized_range
from fastmcp.features.family import TopFeatures
from fastmcp.features.forward import forward_select
from fastmcp.features.screening import relevance, screen
from fastmcp.features.stability import stability
from fastmcp.inference.pvalues import adjust
from fastmcp.models.estimators import Estimators
from fastmcp.models.family import Status
from fastmcp.models.joined import Families
from fastmcp.models.linear import Linear
from fastmcp.models.mlp import MLP, train_mlp
from fastmcp.models.polyfit import polyfit
from fastmcp.models.polynomial import Polynomial
from fastmcp.models.rbf import RBF
from fastmcp.models.spline import Spline
from fastmcp.models.subsets import Subsets
from fastmcp.models.virtual import virtual_loo
from fastmcp.selection.applying import compare_rules, refit_rule
from fastmcp.selection.evaluation import evaluate
from fastmcp.selection.result import Selection
from fastmcp.selection.robust import Robust
from fastmcp.selection.rules import APriori, Galindo, NonInferior, Occam, OneStandardError
from fastmcp.selection.scores import Scores
from fastmcp.selection.selecting import select, select_model

__version__ = "0.1.0"  # the build reads it from here

# The study engine is a third of the package, so it is imported when it is first used. So are the estimators, which
# inherit from scikit-learn's classes. That is optional, so `import *` leaves them out.
if TYPE_CHECKING:
    from fastmcp import extend as extend
    from fastmcp.features.selector import FeatureSelector as FeatureSelector
    from fastmcp.linear.marginal import marginal_means
    from fastmcp.linear.model import linear_model
    from fastmcp.selection.sklearn_estimators import SelectingClassifier as SelectingClassifier
    from fastmcp.selection.sklearn_estimators import SelectingRegressor as SelectingRegressor
    from fastmcp.simulation.engine.batches import batched
    from fastmcp.simulation.engine.grid import grid
    from fastmcp.simulation.engine.results.study import Study
    from fastmcp.simulation.engine.runner import simulate
    from fastmcp.simulation.sample_size import sample_size
    from fastmcp.simulation.scenarios import (
        LinearScenario,
        ModelComparisonScenario,
        PowerScenario,
        ScreeningScenario,
        SelectionScenario,
    )
else:
    _ON_DEMAND = {
        "FeatureSelector": "features.selector",
        "linear_model": "linear.model",
        "marginal_means": "linear.marginal",
        "SelectingClassifier": "selection.sklearn_estimators",
        "SelectingRegressor": "selection.sklearn_estimators",
        "batched": "simulation.engine.batches",
        "grid": "simulation.engine.grid",
        "Study": "simulation.engine.results.study",
        "simulate": "simulation.engine.runner",
        "sample_size": "simulation.sample_size",
        "LinearScenario": "simulation.scenarios",
        "ModelComparisonScenario": "simulation.scenarios",
        "PowerScenario": "simulation.scenarios",
        "ScreeningScenario": "simulation.scenarios",
        "SelectionScenario": "simulation.scenarios",
    }

    def __getattr__(name: str) -> object:
        if name == "extend":
            return importlib.import_module("fastmcp.extend")
        if name not in _ON_DEMAND:
            raise AttributeError(f"module 'fastmcp' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f"fastmcp.{_ON_DEMAND[name]}"), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__, "extend"})


__all__ = [
    "MLP",
    "RBF",
    "APriori",
    "Bootstrap",
    "Comparison",
    "Estimates",
    "Estimators",
    "Families",
    "Galindo",
    "Holdout",
    "KFold",
    "LeaveOneOut",
    "Linear",
    "LinearScenario",
    "ModelComparisonScenario",
    "NonInferior",
    "Occam",
    "OneStandardError",
    "Polynomial",
    "PowerScenario",
    "Robust",
    "Scores",
    "ScreeningScenario",
    "Selection",
    "SelectionScenario",
    "Spline",
    "Status",
    "Study",
    "Subsets",
    "TopFeatures",
    "adjust",
    "anova",
    "batched",
    "brown_forsythe",
    "compare",
    "compare_rules",
    "compare_summary",
    "confidence_set",
    "contrasts",
    "error_rate",
    "evaluate",
    "five_by_two",
    "forward_select",
    "friedman",
    "grid",
    "kruskal",
    "lilliefors",
    "linear_model",
    "marginal_means",
    "max_t",
    "mcnemar",
    "nested_cv",
    "pairwise_mcnemar",
    "polyfit",
    "refit_rule",
    "relevance",
    "required_test_size",
    "required_validation_size",
    "sample_size",
    "screen",
    "select",
    "select_model",
    "simulate",
    "stability",
    "studentized_range",
    "train_mlp",
    "virtual_loo",
]
