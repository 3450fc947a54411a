"""The paired difference of two methods or rules, also where a store holds them apart."""

import numpy as np

from fastmcp._core import checks
from fastmcp._core.checks import Floats
from fastmcp.simulation.engine.chunks import Job
from fastmcp.simulation.engine.executors import dispatcher
from fastmcp.simulation.engine.scheduling import Progress, Run
from fastmcp.simulation.engine.tally import Tally, warn_of_lost_errors
from fastmcp.simulation.engine.totals import Cells, Part, Results


def paired_difference(job: Job, results: Results, a: str, b: str) -> Floats:
    """(2, measures): each measure of `a` less that of `b`, and its Monte Carlo standard error."""
    measures, rows = results.cells.measures, results.cells.rows
    means = results.measures()[0]
    estimates = np.stack([means[:, rows.index(a)] - means[:, rows.index(b)], np.full(len(measures), np.nan)])
    apart = []
    for at, measure in enumerate(measures):
        if part := results.part_with([a, b], measure):
            estimates[:, at] = _within(part, a, b)[:, part.cells.measures.index(measure)]
        elif (kept := _from_kept(results, a, b, measure)) is not None:
            estimates[:, at] = kept
        else:
            apart.append(measure)
    is_whole = all(part.replicates == (range(results.replicates),) for part in results.parts)
    if apart and job.scenario._runs and is_whole:
        both = Progress(job.part(Cells((a, b), tuple(apart))))
        Run(dispatcher(None, None)).extend([both], [results.replicates])
        estimates[:, [measures.index(measure) for measure in apart]] = _within(both.part(), a, b)
        apart = []
    elif apart:
        checks.warn(
            f"{a} and {b} were stored by separate calls, so the error of their difference is unknown; "
            "give the scenarios and the store to simulate, and ask its result"
        )
    if all(part.tally.replicates - part.tally.failed.sum() > 1 for part in results.parts):
        known = [at for at, measure in enumerate(measures) if measure not in apart]
        warn_of_lost_errors([measures[at] for at in known], estimates[0, known], estimates[1, known], f"{a} less {b}")
    return estimates


def _within(part: Part, a: str, b: str) -> Floats:
    return np.array(part.tally.difference(part.cells.rows.index(a), part.cells.rows.index(b)))


def _from_kept(results: Results, a: str, b: str, measure: str) -> Floats | None:
    """The difference and its error from each replicate's values, if both rows kept those of the same replicates."""
    one, other = results.part_with([a], measure), results.part_with([b], measure)
    if not (one and other and one.replicates == other.replicates):
        return None
    values, failed = [], []
    for part, row in (one, one.cells.rows.index(a)), (other, other.cells.rows.index(b)):
        if (kept := part.read_kept()) is None:
            return None
        values.append(kept.values[:, part.cells.measures.index(measure), row])
        failed.append(kept.failed[:, row])
    with np.errstate(invalid="ignore"):
        differences = (values[0] - values[1])[~(failed[0] | failed[1])]
    return np.ravel(Tally.of(differences[:, None, None]).measures())
