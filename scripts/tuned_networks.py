"""MLP(decay="auto") beside scikit-learn's grid search over tanh networks, for docs/families.md. Five minutes."""

import time
import warnings

import numpy as np
from sklearn import datasets
from sklearn.compose import TransformedTargetRegressor
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import fastmcp as fm

SIZES, ALPHAS, SPLITS = [2, 5, 10], [10, 1, 0.1, 0.01], 10
DATA = {
    "diabetes": ("regression", datasets.load_diabetes(return_X_y=True)),
    "Friedman 1": ("regression", datasets.make_friedman1(500, noise=1.0, random_state=0)),
    "Friedman 3": ("regression", datasets.make_friedman3(400, noise=0.1, random_state=0)),
    "wine": ("classification", datasets.load_wine(return_X_y=True)),
    "breast cancer": ("classification", datasets.load_breast_cancer(return_X_y=True)),
    "digits": ("classification", datasets.load_digits(return_X_y=True)),
}


def grid_search(X, y, task, seed):
    """With standardised inputs and targets, and L-BFGS, which suits small data better than the default solver."""
    kind = MLPRegressor if task == "regression" else MLPClassifier
    model = Pipeline([("scale", StandardScaler()), ("net", kind(activation="tanh", solver="lbfgs", random_state=seed))])
    grid = {"net__hidden_layer_sizes": [(size,) for size in SIZES], "net__alpha": ALPHAS}
    if task == "regression":
        search = GridSearchCV(model, grid, cv=5, scoring="neg_root_mean_squared_error")
        return TransformedTargetRegressor(search, transformer=StandardScaler()).fit(X, y)
    return GridSearchCV(model, grid, cv=5).fit(X, y)


def tuned(X, y, task, seed):
    return fm.select_model(fm.MLP(SIZES, decay="auto"), X, y, cv=5, task=task, rng=seed, n_jobs=1).model


def held_out(search, task, data, seed):
    """The RMSE or the error rate on a third of the rows, and the CPU seconds of the search on the rest."""
    strata = None if task == "regression" else data[1]
    X, X_test, y, y_test = train_test_split(*data, test_size=1 / 3, stratify=strata, random_state=seed)
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        start = time.process_time()
        model = search(X, y, task, seed)
        seconds = time.process_time() - start
    predicted = model.predict(X_test)
    return np.sqrt(np.mean((predicted - y_test) ** 2)) if strata is None else np.mean(predicted != y_test), seconds


def main():
    held_out(tuned, *DATA["wine"], 0)  # loads the kernels
    print("| Data | Error | Grid search's | Ratio | CPU seconds | Grid search's | Times as fast |")
    ratios = []
    for name, (task, data) in DATA.items():
        runs = [[held_out(search, task, data, seed) for search in (tuned, grid_search)] for seed in range(SPLITS)]
        (error, seconds), (their_error, their_seconds) = np.mean(runs, axis=0)
        ratios.append(error / their_error)
        print(
            f"| {name} | {error:.3g} | {their_error:.3g} | {ratios[-1]:.2f} "
            f"| {seconds:.2g} | {their_seconds:.2g} | {their_seconds / seconds:.1f} |"
        )
    print(f"Geometric mean of the ratios: {np.exp(np.log(ratios).mean()):.3f}")


if __name__ == "__main__":
    main()
