"""From scores, or from data, to a chosen model."""

from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from fastmcp._core import checks, seeds
from fastmcp._core.seeds import Purpose
from fastmcp._core.threads import thread_count
from fastmcp.comparison.procedure import Method
from fastmcp.data.frames import is_frame, shape_of
from fastmcp.data.losses import LOSSES
from fastmcp.data.pairing import paired
from fastmcp.data.splitters import DesignLike
from fastmcp.models.family import Family, Status, for_inputs, lent_to
from fastmcp.selection.advice import has_every_input
from fastmcp.selection.baseline import constant_scores, repeatable
from fastmcp.selection.criteria import Criterion, criterion_scores
from fastmcp.selection.evaluation import Experiment, LossLike
from fastmcp.selection.racing import evidence_for
from fastmcp.selection.result import Selection
from fastmcp.selection.rules import Minimum, RuleLike, choices_of, lent_to_rule, name_of, read_rule
from fastmcp.selection.scores import Scores


def read_scores(scores: Scores | Mapping[Hashable, Any], higher_is_better: bool | None) -> Scores:
    higher_is_better = checks.optional_flag("higher_is_better", higher_is_better)
    if isinstance(scores, Mapping) or is_frame(scores):
        return Scores.from_table(scores, higher_is_better=higher_is_better)
    if not isinstance(scores, Scores):
        raise ValueError(
            f"scores must be Scores or a mapping from labels to errors, not a {type(scores).__name__}; "
            "Scores.from_table reads other tables"
        )
    if higher_is_better not in (None, scores.higher_is_better) and scores._stopped.any():
        raise ValueError(
            "higher_is_better cannot be changed after a race, which stopped the models that it now favours"
        )
    # "error" is also what a table's scores are called by default.
    if higher_is_better and not scores.higher_is_better and scores.loss in LOSSES.keys() - {"error"}:
        checks.warn(f"higher_is_better=True makes the model with the largest {scores.loss} the best")
    return scores if higher_is_better is None else replace(scores, higher_is_better=higher_is_better)


def select(
    scores: Scores | Mapping[Hashable, Any],
    rule: RuleLike = "robust",
    *,
    method: Method | None = None,
    alpha: float | None = None,
    higher_is_better: bool | None = None,
) -> Selection:
    """Choose a model from its scores.

    A model that failed on some split is left out, with a warning. One that a race stopped is left out too.

    Parameters
    ----------
    scores
        The result of `evaluate`, or a mapping from labels to errors, with the simplest model first.
    rule
        "robust", "occam", "galindo", "min", "one-se", "noninferior", "a-priori", a rule object, or a function
        from the Scores to a label.
    method, alpha
        Any procedure of `compare` that tests all pairs, and its level: by default "bonferroni" at 0.1.
    higher_is_better
        State it for scores such as accuracies.

    Returns
    -------
    Selection
        The `choice`, the `reason` for it, and the comparison of the models.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.

    Examples
    --------
    >>> import fastmcp as fm
    >>> errors = {"line": [5.1, 5.3, 5.2], "cubic": [1.1, 1.3, 1.2], "quintic": [1.0, 1.3, 1.2]}
    >>> fm.select(errors).choice
    'cubic'
    """
    chooser = read_rule(rule, method, alpha)
    scores = read_scores(scores, higher_is_better)
    if isinstance(chooser, Criterion):
        chooser.require_own(scores)
    scored = ~np.isnan(scores.means)
    failures = " ".join(scores._troubles(Status.FAILED))
    if not scored.any():
        raise ValueError(f"no model can be chosen. {failures}")
    if failures:
        checks.warn(f"{failures} Such a model is left out of the choice.")
    evidence = scores._of_models(scored)._evidence()
    applied = chooser if scored.sum() > 1 else Minimum()
    judged = evidence_for(chooser, scores, evidence)
    position = int(choices_of(applied, judged)[0])
    choice, named = judged.labels[position], judged._name(position)
    cause = applied.explain(lent_to_rule(applied, judged), position)
    reason = f"The {name_of(chooser)} rule chooses {named} because {cause}."
    return Selection(choice, reason, scores, chooser, evidence)


def select_model(
    family: Family,
    X: Any,
    y: Any,
    rule: RuleLike = "robust",
    *,
    method: Method | None = None,
    alpha: float | None = None,
    cv: DesignLike = None,
    groups: Any = None,
    loss: LossLike = None,
    task: str | None = None,
    race: bool = False,
    rng: seeds.Seed = None,
    n_jobs: int | None = None,
) -> Selection:
    """Score a family of models, choose one, and refit it on all the data.

    Parameters
    ----------
    family
        The models to try, from the simplest to the most complex, such as `Polynomial(range(1, 11))`.
    X
        The inputs, shaped (rows, inputs), or one input shaped (rows,).
    y
        A number or a class for each row.
    rule
        As in `select`. For least squares it may also be "aic", "aicc" or "bic". Each model is then fitted once, to all
        the rows, and its one score is the criterion; `cv`, `loss` and `race` play no part.
    method, alpha
        The procedure that compares the models, and its level, as in `select`.
    cv, groups, loss, task
        How the rows are split and the models are scored, as in `evaluate`.
    race
        Whether models that are ruled out are scored no further, as in `evaluate`, unless the rule would choose them.
    rng
        A seed or a NumPy `Generator`.
    n_jobs
        The number of threads. By default all usable cores, unless joblib's `parallel_config` sets a number.

    Returns
    -------
    Selection
        The `choice`, the `reason` for it, the `scores`, and the refitted `model`.

    References
    ----------
    Galindo, Pizarro-Junquera and Guerrero, Multiple comparison procedures for determining the optimal complexity of a
    model.

    Examples
    --------
    >>> import numpy as np
    >>> import fastmcp as fm
    >>> x = np.linspace(-1, 3, 80)
    >>> pick = fm.select_model(fm.Polynomial(range(1, 7)), x, x**3 - x, rng=0)
    >>> print(pick.choice, pick.model.predict(2.0).round(9))
    3 6.0
    """
    chooser = read_rule(rule, method, alpha)
    family = for_inputs(family, X)
    experiment = Experiment.plan(family, y, cv, loss, task)
    experiment = replace(experiment, cv=repeatable(experiment.cv))
    score = partial(experiment.race, rules=[chooser]) if checks.flag("race", race) else experiment.score
    X, y, groups = paired(X=X, y=y, groups=groups)
    data = family.read(X, y, experiment.task).grouped(groups)
    key = seeds.key_of(rng)
    threads = thread_count(n_jobs)
    if isinstance(chooser, Criterion):
        score = partial(criterion_scores, chooser, experiment)
    pick = select(score(data, key, threads), chooser)
    chosen = family.labels.index(pick.choice)
    model = family.fit(chosen, lent_to(family, data), seeds.child(key, Purpose.REFIT), threads)
    constant = None
    if not isinstance(chooser, Criterion):
        constant = constant_scores(data, experiment.cv, seeds.child(key, Purpose.SPLITS), experiment.loss)
    full = has_every_input(family, pick.choice, shape_of(data.X))
    return replace(pick, model=model, _constant=constant, _has_every_input=full)
