"""Fits and predictions on Dask arrays and frames, which may be larger than any one machine.

>>> import dask.array as da
>>> import classica as cl
>>> X = da.arange(12.0, chunks=5)[:, None]
>>> model = cl.distributed.fit(cl.LinearRegression(), X, 2 * X[:, 0] + 1)
>>> cl.distributed.predict(model, X)[:3].compute().round(6)
array([1., 3., 5.])
"""

from classica.runtime.extras import import_extra

import_extra("dask", "dask")
import_extra("distributed", "dask")

from classica.distributed.applying import predict, predict_proba, transform  # noqa: E402
from classica.distributed.dispatch import fit  # noqa: E402

__all__ = ["fit", "predict", "predict_proba", "transform"]
