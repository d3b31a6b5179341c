# cython: boundscheck=False, wraparound=False
"""Loops that call classica once for each row, without the GIL."""

from libc.stdint cimport int64_t

cimport classica_api as cl

import numpy as np

cdef const cl.classica_api* api
cl.classica_import(cl.CLASSICA_API_VERSION, &api)


cdef int check(cl.classica_status status) except -1 nogil:
    if status != cl.CLASSICA_OK:
        with gil:
            raise ValueError(api.last_error().decode())
    return 0


cdef class Forecaster:
    """Feeds a fitted regressor its own predictions. Many threads may share one."""

    cdef cl.classica_model model

    def __cinit__(self, estimator):
        cl.classica_from_python(estimator, &self.model)

    def __dealloc__(self):
        api.release(self.model)

    def forecast(self, window, size_t n_steps):
        """The values that follow `window`, which has one value for each of the model's columns."""
        cdef size_t width = len(window), step
        cdef double[::1] series = np.concatenate([window, np.empty(n_steps)])
        cdef cl.classica_matrix row
        with nogil:
            for step in range(n_steps):
                row = cl.classica_doubles(&series[step], 1, width)
                check(api.predict(self.model, &row, 1, &series[step + width], 1))
        return np.asarray(series[width:])


def nearest_other(const double[:, ::1] points):
    """The distance from each point to the nearest other one, from a KD-tree built here."""
    cdef int64_t n = points.shape[0], d = points.shape[1], i
    cdef cl.classica_training training = cl.classica_training_on(
        cl.classica_doubles(&points[0, 0], n, d))
    cdef cl.classica_model tree = 0
    cdef cl.classica_matrix row
    cdef double distances[2]
    cdef int64_t rows[2]
    cdef double[::1] gaps = np.empty(n)
    try:
        with nogil:
            check(api.build_kdtree(&training, NULL, &tree))
            for i in range(n):
                row = cl.classica_doubles(&points[i, 0], 1, d)
                check(api.query(tree, &row, 2, 1, distances, rows, 2))
                gaps[i] = distances[1]
    finally:
        api.release(tree)
    return np.asarray(gaps)
