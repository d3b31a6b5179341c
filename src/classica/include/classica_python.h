/* How an extension module reaches classica's C API. It links to nothing of classica's.
 *
 * These two functions need the GIL, and set a Python exception when they fail.
 */
#ifndef CLASSICA_PYTHON_H
#define CLASSICA_PYTHON_H

#include <Python.h>

#include "classica.h"

#define CLASSICA_CAPSULE_NAME "classica._core.c_api"

/* Imports classica and sets *api, for good. Pass CLASSICA_API_VERSION. */
static inline classica_status classica_import(uint64_t version, const classica_api** api) {
  const classica_api* table;
  if (!api) {
    PyErr_SetString(PyExc_ValueError, "classica_import: api is NULL");
    return CLASSICA_INVALID_ARGUMENT;
  }
  *api = NULL;
  table = (const classica_api*)PyCapsule_Import(CLASSICA_CAPSULE_NAME, 0);
  if (!table) return CLASSICA_VERSION_MISMATCH;
  if (version < 1 || version > table->version) {
    PyErr_Format(PyExc_ImportError,
                 "This module needs version %llu of classica's C API, but the installed classica "
                 "has versions 1 to %llu. Upgrade classica, or rebuild the module.",
                 (unsigned long long)version, (unsigned long long)table->version);
    return CLASSICA_VERSION_MISMATCH;
  }
  *api = table;
  return CLASSICA_OK;
}

/* A new handle to a copy of a fitted estimator, as from classica.capi.new_handle. The caller
 * releases it. It is unaffected by what happens to the estimator afterwards. */
static inline classica_status classica_from_python(PyObject* estimator, classica_model* model) {
  PyObject *module, *handle;
  if (!estimator || !model) {
    PyErr_SetString(PyExc_ValueError, "classica_from_python: an argument is NULL");
    return CLASSICA_INVALID_ARGUMENT;
  }
  *model = 0;
  module = PyImport_ImportModule("classica.capi");
  if (!module) return CLASSICA_VERSION_MISMATCH;
  handle = PyObject_CallMethod(module, "new_handle", "(O)", estimator);
  Py_DECREF(module);
  if (!handle) return CLASSICA_INVALID_ARGUMENT;
  *model = PyLong_AsUnsignedLongLong(handle);
  Py_DECREF(handle);
  return CLASSICA_OK;
}

#endif
