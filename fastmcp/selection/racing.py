"""Racing: scoring the models a few splits at a time, and stopping those that no rule needs.

A rule takes the best model, or the simplest one near it. So a model is ruled out once a paired t test shows that it is
far behind the best, or that it gains next to nothing on a simpler one. Every look tests the stopped models again,
against the rivals of that moment, so a model comes back if the one that beat it fails or falls behind.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Flags, Floats, Ints
from fastmcp._core.numerics import norm
from fastmcp.distributions.classical import t_quantile
from fastmcp.inference.means import corrected_error
from fastmcp.models.family import Status, Statuses
from fastmcp.selection.evidence import ROUNDING, Evidence
from fastmcp.selection.robust import Robust
from fastmcp.selection.rules import Galindo, Rule, choices_of, name_of
from fastmcp.selection.scores import Scores

# In corrected standard errors of the best model's mean, so that neither a score's units nor its origin matter.
_FAR_BEHIND, _NEGLIGIBLE_GAIN = 1.0, 0.03
_LEVEL, _MODELS_AT_THAT_LEVEL = 0.25, 12  # of each test. More models share the same sum of levels.
_WILD = 3  # a loss that lies this many ranges above the earlier ones
_FEW_SPLITS = 15  # up to so many, the looks may be one split apart, and past it two
_LEAST_TEST_ROWS = 100  # before the first look, since two classifiers often agree on every one of a few rows


def looks(splits: int, test_rows: float) -> list[int]:
    """The numbers of splits after which the models are tested. The last is all of them."""
    step = 1 if splits <= _FEW_SPLITS else 2
    for_rows = min(_LEAST_TEST_ROWS / test_rows, 0.3 * splits)
    counts = [max(2 + step, math.ceil(splits / _FEW_SPLITS), math.ceil(for_rows))]
    while counts[-1] < splits:  # each look has a quarter more splits, rounded up to a step
        counts.append(counts[-1] + step * math.ceil(counts[-1] / 4 / step))
    return [*counts[:-1], splits]


class Race:
    """Fills in a table as far as is needed, taking its splits in `order`.

    `score(models, splits)` gives the values and the statuses, (models, splits), that are NOT_RUN in `start`.
    """

    def __init__(self, start: Scores, score: Callable[[Ints, Ints], tuple[Floats, Statuses]], order: Ints) -> None:
        self.start, self.score, self.order = start, score, order
        self.values = start.values.reshape(len(start.labels), -1).copy()
        self.status = start.status.reshape(self.values.shape).copy()

    def run(self, rules: Sequence[Rule]) -> Scores:
        """Run the race. A stopped model is finished after all if one of `rules` seems about to choose it."""
        design = self.start
        assert design.n_train
        assert design.n_test
        counts = np.array([0, *looks(len(self.order), design.n_test)])
        folds, test_to_train = design.values.shape[2], design.n_test / design.n_train
        sign = -1.0 if design.higher_is_better else 1.0
        reached = np.zeros(len(self.values), np.int64)  # each model's place in `counts`
        wanted = np.ones(len(self.values), bool)
        while wanted.any():
            look = reached[wanted].min()
            models = np.flatnonzero(wanted & (reached == look))
            self._fill(models, self.order[counts[look] : counts[look + 1]])
            reached[models] += 1
            wanted = ~(self.status == Status.FAILED).any(axis=1)
            if wanted.any():
                losses = sign * self.values[wanted][:, self.order]
                wanted[wanted] = ~ruled_out(losses, counts[reached[wanted]], folds, test_to_train)
                wanted &= reached < len(counts) - 1
                if not wanted.any():
                    wanted[self._stopped_choices(rules)] = True
        return self._scores()

    def _stopped_choices(self, rules: Sequence[Rule]) -> list[int]:
        scores = self._scores()
        choices = (stopped_choice(scores, rule) for rule in rules)
        return [model for model in choices if model is not None]

    def _scores(self) -> Scores:
        shape = self.start.values.shape
        return replace(self.start, values=self.values.reshape(shape).copy(), status=self.status.reshape(shape).copy())

    def _fill(self, models: Ints, splits: Ints) -> None:
        models = models[self.status[models, splits[0]] == Status.NOT_RUN]
        if len(models):
            cells = np.ix_(models, splits)
            self.values[cells], self.status[cells] = self.score(models, splits)


def ruled_out(losses: Floats, counts: Ints, folds: int, test_to_train: float) -> Flags:
    """Which models are far behind the best, or gain next to nothing on the best simpler one.

    `losses` is (models, splits), simplest model first, and each model has run its count of the first splits.
    """
    models, splits = losses.shape
    front = counts.max()
    if counts.min() == splits:
        return np.zeros(models, bool)
    losses = losses[:, :front]
    means = np.where(counts == front, losses.mean(axis=1), np.inf)
    best = int(means.argmin())
    best_simpler = _best_simpler(means)
    rivals = losses[[np.full(models, best), best_simpler]]
    level = _LEVEL * min(1, _MODELS_AT_THAT_LEVEL / models)
    behind_best, behind_simpler = _least_gaps(losses, rivals, counts, splits, level)
    error = corrected_error(losses[best], test_to_train)
    rounding = ROUNDING * np.abs(losses[best]).mean()
    no_gain = (best_simpler >= 0) & (behind_simpler >= -_NEGLIGIBLE_GAIN * error - rounding)
    # Two classifiers that agree on the rows so far may yet differ on those that no fold has tested.
    has_differed = ((losses != rivals[1]) & (np.arange(front) < counts[:, None])).any(axis=1)
    no_gain &= has_differed | (counts >= folds)
    out: Flags = (behind_best > _FAR_BEHIND * error + rounding) | no_gain
    out[best] = False
    return out


def _best_simpler(means: Floats) -> Ints:
    """For each model, the position of the lowest finite mean before it, or -1 if there is none."""
    is_record = means < np.minimum.accumulate(np.append(np.inf, means[:-1]))
    latest_record = np.maximum.accumulate(np.where(is_record, np.arange(len(means)), -1))
    return np.append(-1, latest_record[:-1])


def _least_gaps(losses: Floats, rivals: Floats, counts: Ints, splits: int, level: float) -> Floats:
    """Lower confidence bounds on how far each model's mean over all the splits lies above those of its rivals.

    The rivals, (..., models, splits so far), may have run further. If they have since had wild losses, the model is
    not assumed to share those.
    """
    shared = np.arange(losses.shape[1]) < counts[:, None]
    gaps = np.where(shared, losses - rivals, 0.0)
    means = gaps.sum(axis=-1) / counts
    spread = norm(np.where(shared, gaps - means[..., None], 0.0))[..., 0] / np.sqrt(counts - 1)
    errors = spread * np.sqrt(1 / counts - 1 / splits)  # of a sample from finitely many splits
    lowest, highest = np.where(shared, rivals, np.inf).min(axis=-1), np.where(shared, rivals, -np.inf).max(axis=-1)
    fence = highest + _WILD * (highest - lowest)
    wild = np.maximum(rivals - fence[..., None], 0).mean(axis=-1)
    bounds: Floats = means - t_quantile(level, counts - 1, sides=1) * errors - wild
    return bounds


def projected(scores: Scores) -> Evidence:
    """The models that did not fail, as if the gaps of the stopped ones to the best had gone on as they began."""
    values = scores.values.reshape(len(scores.labels), -1).copy()
    best, bounds = values[scores._best], (np.nanmin(values), np.nanmax(values))
    for model, gaps in scores._gaps_to_best().items():
        missing = np.isnan(values[model])
        values[model, missing] = np.clip(best[missing] + np.resize(gaps, missing.sum()), *bounds)
    status = np.where(scores.status == Status.NOT_RUN, Status.OK, scores.status).astype(np.uint8)
    table = replace(scores, values=values.reshape(status.shape), status=status)
    return table._of_models(~np.isnan(table.means))._evidence()


def stopped_choice(scores: Scores, rule: Rule) -> int | None:
    """The position of the model that the rule would choose from the projected scores, if it was stopped."""
    if not scores._stopped.any():
        return None
    evidence = projected(scores)
    choice = scores.labels.index(evidence.labels[choices_of(rule, evidence)[0]])
    return choice if scores._stopped[choice] else None


def evidence_for(rule: Rule, scores: Scores, finishers: Evidence) -> Evidence:
    """What a rule chooses from. A stopped model is never chosen, and there is a warning if it might have been."""
    if (stopped := stopped_choice(scores, rule)) is not None:
        checks.warn(
            f"The {name_of(rule)} rule might have chosen {scores.labels[stopped]!r}, which the race stopped. "
            "Give the rule to select_model, whose race keeps what it needs."
        )
    elif isinstance(rule, Galindo | Robust) and scores._stopped.any() and len(finishers.labels) > 1:
        return projected(scores)  # the groups, and what complexity costs, are questions about all the models
    return finishers
