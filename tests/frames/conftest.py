import warnings

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest


@pytest.fixture(autouse=True)
def _no_warning_passes_unasked():
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        yield


@pytest.fixture(params=[pd.DataFrame, pl.DataFrame, pa.table], ids=["pandas", "polars", "pyarrow"])
def frame(request):
    """Makes a frame from a mapping of columns."""
    return request.param
