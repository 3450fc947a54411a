"""A function that is given as `loss`: a user's own, or one of scikit-learn's metrics or scorers."""

import contextlib
import inspect
import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.data.dataset import Dataset, Splits
from fastmcp.data.losses import DECISIONS, LOSSES, PREDICT, PROBABILITIES, Loss
from fastmcp.data.tasks import CLASSIFICATION

# scikit-learn's metrics that take more than predicted classes, with the methods that serve them, best first.
_RESPONSES = {
    **dict.fromkeys(["log_loss", "d2_log_loss_score", "brier_score_loss", "d2_brier_score"], (PROBABILITIES,)),
    **dict.fromkeys(["roc_auc_score", "average_precision_score", "top_k_accuracy_score"], (DECISIONS, PROBABILITIES)),
    "hinge_loss": (DECISIONS,),
}
# Those that weigh the classes against each other, and so measure something else where one is absent.
_BY_CLASS = {
    *("balanced_accuracy_score", "cohen_kappa_score", "matthews_corrcoef", "roc_auc_score", "average_precision_score"),
    *("precision_score", "recall_score", "f1_score", "fbeta_score", "jaccard_score"),
    *("d2_log_loss_score", "d2_brier_score", "positive_likelihood_ratio", "negative_likelihood_ratio"),
}
# Those that compare the errors with the spread of y, which one row lacks.
_BY_SPREAD = {"r2_score", "explained_variance_score", "d2_absolute_error_score", "d2_pinball_score", "d2_tweedie_score"}
_OF_CLASSES = {*_RESPONSES, *_BY_CLASS, "accuracy_score", "zero_one_loss", "hamming_loss"}
_HIGHER_ENDINGS, _LOWER_ENDINGS = ("_score", "_corrcoef"), ("_loss", "_error", "_deviance")  # scikit-learn's convention
_SCORE_ARGUMENTS = {"y_prob", "y_proba", "y_score", "pred_decision"}
# What gives away a user's function for which higher is better: a metric that it calls, or its own name.
_HIGHER = {name for name in _OF_CLASSES if name.endswith(_HIGHER_ENDINGS)} | _BY_SPREAD
_NAMES_OF_SCORES = {name.removesuffix("_score") for name in _HIGHER} | {"auc", "r_squared"}


@dataclass(frozen=True)
class Metric(Loss):
    """A function of (truth, predicted). It gets what a scikit-learn scorer would give it.

    For two classes, that is only the positive class's column of scores.
    """

    sign: int = 1

    def _one_number(self, truth: Any, predicted: Any, **options: Any) -> float:
        return self.sign * super()._one_number(truth, predicted, **options)

    def _report_misfit(self, message: str) -> None:
        if _is_sklearns(self.function):
            raise ValueError(message)
        checks.warn(f"it seems that {message}")  # a user's function may allow for it

    def for_splits(self, data: Dataset, splits: Splits) -> Loss:
        if splits.test_sizes.min() < 2 and _names_used(self.function) & _BY_SPREAD:
            self._report_misfit(
                f"the loss {self.name} needs two test rows or more, but split {splits.test_sizes.argmin()} has one; "
                "use larger folds, or loss='mse'"
            )
        return super().for_splits(data, splits)

    def _as_given(self, data: Dataset) -> Dataset:
        """The data with the classes as `function` is to see them."""
        return data.for_sklearn() if _is_sklearns(self.function) else data

    def on_splits(self, data: Dataset, splits: Splits, predictions: Floats) -> Floats:
        return super().on_splits(self._as_given(data), splits, predictions)

    def of_response(self, test: Dataset, response: Floats) -> float:
        test = self._as_given(test)
        if not self.needs_model:
            return super().of_response(test, response)
        if np.isnan(response).any():  # a failed fit
            return math.nan
        if test.classes is None:
            return self._one_number(test.y, response)
        defaults = _defaults(self.function)
        positive = test.classes[-1] if defaults.get("pos_label") is None else defaults["pos_label"]
        known: dict[str, Any] = {"labels": test.classes}  # the test rows may not hold them all
        if len(test.classes) == 2:
            if positive not in test.classes.tolist():
                raise ValueError(f"the loss {self.name} has pos_label={positive!r}, which is no class of y")
            response = response[:, test.classes.tolist().index(positive)]
            known["pos_label"] = positive
        unset = [name for name in known if defaults.get(name, "") is None and _is_sklearns(self.function)]
        return self._one_number(test.decoded(test.y), response, **{name: known[name] for name in unset})


@dataclass(frozen=True)
class Scorer(Loss):
    """A function of (model, X, y), which asks the model for whatever it needs. Higher is better."""

    @property
    def needs_model(self) -> bool:
        return True

    def response(self, model: Any, test: Dataset) -> Floats:
        own = test.copy()  # the function may work in place
        return np.array(self._number(self.function(model, own.X, own.decoded(own.y))))

    def of_response(self, test: Dataset, response: Floats) -> float:
        return float(response)


def read_loss(loss: str | Callable[..., float]) -> Loss:
    if not callable(loss):
        return checks.lookup("loss", loss, LOSSES)
    if all(hasattr(loss, part) for part in ("_score_func", "_kwargs", "_sign", "_response_method")):
        return _metric_of_scorer(loss)
    required = [name for name, default in _defaults(loss).items() if default is inspect.Parameter.empty]
    if not _is_sklearns(loss) and (len(required) == 3 or required == ["estimator"]):
        return Scorer(_name(loss), loss, higher_is_better=True)
    if _is_sklearns(loss) and not _name(loss).endswith(_HIGHER_ENDINGS + _LOWER_ENDINGS):
        raise ValueError(f"{_name(loss)} is neither a score nor a loss; to use it as one, wrap it in make_scorer")
    return _metric(loss)


def _metric_of_scorer(scorer: Any) -> Metric:
    """Take a result of `make_scorer` apart, since it would accept no model but scikit-learn's own."""
    metric = _metric(partial(scorer._score_func, **scorer._kwargs))
    methods = tuple(np.atleast_1d(scorer._response_method).tolist())
    return replace(
        metric,
        name=metric.name if scorer._sign > 0 else f"neg_{metric.name}",
        methods=methods,
        usual_task=metric.usual_task if PREDICT in methods else CLASSIFICATION,
        higher_is_better=True,
        sign=scorer._sign,
    )


def _metric(function: Callable[..., Any]) -> Metric:
    name, defaults = _name(function), _defaults(function)
    if not _is_sklearns(function):
        return Metric(name, function, needs_every_class=bool(_names_used(function) & _BY_CLASS))
    one_against_others = defaults.get("multi_class") in ("ovr", "ovo")
    return Metric(
        name,
        function,
        usual_task=CLASSIFICATION if name in _OF_CLASSES else None,
        methods=(PROBABILITIES,) if one_against_others else _RESPONSES.get(name, (PREDICT,)),
        higher_is_better=name.endswith(_HIGHER_ENDINGS),
        needs_every_class=name in _BY_CLASS and defaults.get("average") != "micro",
    )


def warn_of_misuse(loss: Loss, task: str) -> None:
    """Warn of a function whose best value seems to be taken the wrong way, or that seems to need probabilities."""
    if not isinstance(loss, Metric):
        return
    highest_wins = loss.higher_is_better and loss.sign > 0
    if _seems_higher_is_better(loss.function) is (not highest_wins):
        right, taken = ("lower", "highest") if highest_wins else ("higher", "lowest")
        checks.warn(
            f"{right} seems better for the loss {_name(loss.function)}, but its {taken} value will win; "
            f"if so, give make_scorer(function, greater_is_better={not highest_wins}), or negate it"
        )
    wants_more = _names_used(loss.function) & set(_RESPONSES) or _SCORE_ARGUMENTS & set(_defaults(loss.function))
    if wants_more and task == CLASSIFICATION and not loss.needs_model:
        checks.warn(
            f"the loss {loss.name} seems to need probabilities or decision values, but it gets predicted classes; "
            "give scikit-learn's metric itself, or make_scorer(function, response_method='predict_proba')"
        )


def _seems_higher_is_better(function: Any) -> bool | None:
    """Guess from a function's name or, where that is harmless, from a trial call. None if neither tells."""
    name = _name(function)
    if _is_sklearns(function):
        return name.endswith(_HIGHER_ENDINGS) if name.endswith(_HIGHER_ENDINGS + _LOWER_ENDINGS) else None
    if name.removesuffix("_score") in _NAMES_OF_SCORES:
        return True
    if not (_names_used(function) & _HIGHER or _is_formula(function)):
        return None
    truth = np.array([0, 1, 0, 1])
    with contextlib.suppress(Exception), np.errstate(all="raise"):  # it may be written for other values
        gain = float(function(truth, truth.copy()) - function(truth, 1 - truth))
        return gain > 0 if abs(gain) > 0 else None
    return None


def _is_formula(function: Any) -> bool:
    """Whether a function uses nothing but NumPy and math, so that a trial call can have no side effect."""
    inner = _innermost(function)
    if not inspect.isfunction(inner) or inner.__closure__ or getattr(function, "args", ()):
        return False
    if any(map(inspect.iscode, inner.__code__.co_consts)):
        return False
    names = set(inner.__code__.co_names)
    used = [inner.__globals__[name] for name in names & inner.__globals__.keys()]
    modules = all(each is np or each is math for each in used)
    defaults = all(each is inspect.Parameter.empty or np.isscalar(each) for each in _defaults(function).values())
    return modules and defaults and names.isdisjoint(("print", "open", "random"))


def _innermost(function: Any) -> Any:
    return _innermost(function.func) if isinstance(function, partial) else function


def _name(function: Any) -> str:
    return str(getattr(_innermost(function), "__name__", "loss"))


def _is_sklearns(function: Any) -> bool:
    inner = _innermost(function)
    return inspect.isfunction(inner) and str(inner.__module__).startswith("sklearn.metrics.")


def _names_used(function: Any) -> set[str]:
    """The names that a function refers to. They show which of scikit-learn's metrics it wraps."""
    if _is_sklearns(function):
        return {_name(function)}
    code = getattr(_innermost(function), "__code__", None)
    return set() if code is None else {*code.co_names, *code.co_freevars}


def _defaults(function: Any) -> dict[str, Any]:
    """The default of each argument, by name. That of a required one is `Parameter.empty`."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except (TypeError, ValueError):  # as for some compiled functions
        return {}
    return {each.name: each.default for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)}
