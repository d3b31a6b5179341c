/* An extension module in C that clusters rows with classica, without holding the GIL.
 *
 *   cmake -S examples/c -B build/blobs && cmake --build build/blobs
 */
#include <classica_python.h>
#include <string.h>

static const classica_api* api;

static classica_status cluster(classica_matrix X, int64_t k, uint64_t seed, double* labels) {
  classica_training training = classica_training_on(X);
  classica_kmeans_options options = classica_kmeans_defaults();
  classica_model model = 0;
  training.seed = seed;
  options.n_clusters = k;
  classica_status status = api->fit_kmeans(&training, &options, &model);
  if (status == CLASSICA_OK) status = api->predict(model, &X, 0, labels, X.n_rows);
  api->release(model);
  return status;
}

static PyObject* labels_of(const Py_buffer* rows, int k, int seed) {
  if (rows->ndim != 2 || strcmp(rows->format, "d") != 0) {
    return PyErr_Format(PyExc_TypeError, "X must be a 2-D array of float64");
  }
  const Py_ssize_t n = rows->shape[0];
  double* labels = PyMem_New(double, n);
  if (!labels) return PyErr_NoMemory();

  PyThreadState* state = PyEval_SaveThread();
  const classica_status status =
      cluster(classica_doubles(rows->buf, n, rows->shape[1]), k, seed, labels);
  PyEval_RestoreThread(state);

  PyObject* list = status == CLASSICA_OK ? PyList_New(n)
                                         : PyErr_Format(PyExc_ValueError, "%s", api->last_error());
  for (Py_ssize_t i = 0; list && i < n; ++i) {
    PyObject* label = PyLong_FromDouble(labels[i]);
    if (!label || PyList_SetItem(list, i, label) < 0) Py_CLEAR(list);
  }
  PyMem_Free(labels);
  return list;
}

static PyObject* kmeans(PyObject* Py_UNUSED(module), PyObject* arguments) {
  PyObject* X;
  int k, seed;
  Py_buffer rows;
  if (!PyArg_ParseTuple(arguments, "Oii", &X, &k, &seed)) return NULL;
  if (PyObject_GetBuffer(X, &rows, PyBUF_C_CONTIGUOUS | PyBUF_FORMAT) < 0) return NULL;
  PyObject* labels = labels_of(&rows, k, seed);
  PyBuffer_Release(&rows);
  return labels;
}

static PyMethodDef methods[] = {
    {"kmeans", kmeans, METH_VARARGS, "kmeans(X, k, seed): the cluster of each row"}, {0}};
static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "blobs", .m_methods = methods};

PyMODINIT_FUNC PyInit_blobs(void) {
  if (classica_import(CLASSICA_API_VERSION, &api) != CLASSICA_OK) return NULL;
  return PyModule_Create(&definition);
}
