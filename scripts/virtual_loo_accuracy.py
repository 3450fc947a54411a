"""Virtual leave-one-out against retraining without each row. Prints a table of docs/assessment.md."""

import time

import numpy as np
from sklearn.svm import SVC
from tabulate import tabulate
from threadpoolctl import threadpool_limits

import fastmcp as fm

ROWS, DATA_SETS = 100, 30


def sine(rng):
    X = rng.uniform(-1, 1, (ROWS, 1))
    return X, np.sin(3 * X[:, 0]) + rng.normal(0, 0.2, ROWS)


def disc(rng):
    X = rng.normal(size=(ROWS, 2))
    return X, np.hypot(*X.T) + rng.normal(0, 0.3, ROWS) > 1.2


def network(**options):
    return lambda X, y: fm.train_mlp(X, y, rng=0, n_jobs=1, **options).best()


CASES = {
    "3 units, decay 0.01, sine": (network(hidden=3, decay=0.01), sine),
    "3 units, no decay, sine": (network(hidden=3), sine),
    "8 units, no decay, sine": (network(hidden=8), sine),
    "4 units, softmax, decay 0.03, disc": (network(hidden=4, output="softmax", decay=0.03), disc),
    "SVC, C = 1, disc": (lambda X, y: SVC(C=1, gamma=0.5).fit(X, y), disc),
    "SVC, C = 100, disc": (lambda X, y: SVC(C=100, gamma=0.5).fit(X, y), disc),
}


def measure(fit, X, y):
    """The training, virtual and true errors, the gap of the last two, and the speed-up. Timings include training."""
    start = time.process_time()
    model = fit(X, y)
    virtual = fm.virtual_loo(model, X, y)
    middle = time.process_time()
    true = np.concatenate([fit(np.delete(X, row, 0), np.delete(y, row)).predict(X[[row]]) for row in range(ROWS)])
    speed_up = (time.process_time() - middle) / (middle - start)
    errors = [np.mean(np.square(1.0 * each - y)) for each in (model.predict(X), virtual, true)]
    return *errors, abs(errors[1] - errors[2]), speed_up


if __name__ == "__main__":
    table = []
    with threadpool_limits(1):
        for name, (fit, draw) in CASES.items():
            rng = np.random.default_rng(0)
            runs = np.array([measure(fit, *draw(rng)) for _ in range(DATA_SETS)])
            *medians, speed_up = np.median(runs, axis=0)
            table.append([name, *medians, runs[:, 3].max(), f"{speed_up:.0f}x"])
    headings = ["Model, data", "Training", "Virtual", "Retrained", "Gap", "Largest gap", "Speed-up"]
    print(tabulate(table, headings, "github", floatfmt=".4f"))
