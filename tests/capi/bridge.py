"""The C API through ctypes, with the structs and signatures read from the installed header."""

import ctypes as ct
import re
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import numpy as np
import pytest

import classica as cl

INCLUDE = Path(cl.get_include())
HEADER = re.sub(r"/\*.*?\*/", "", (INCLUDE / "classica.h").read_text(), flags=re.DOTALL)
NEEDS_COMPILER = pytest.mark.skipif(
    sys.platform == "win32" or not shutil.which("cc"), reason="needs a Unix C compiler"
)

OK, INVALID_ARGUMENT, INVALID_HANDLE, UNSUPPORTED, VERSION_MISMATCH, TOO_SMALL = range(6)
CANCELLED, NOT_CONVERGED = 7, 8

TYPES = {
    "int": ct.c_int,
    "int64_t": ct.c_int64,
    "uint64_t": ct.c_uint64,
    "double": ct.c_double,
    "classica_model": ct.c_uint64,
    "classica_status": ct.c_int32,
    "const char*": ct.c_char_p,
}


def _type_of(declaration):
    return ct.c_void_p if "*" in declaration else TYPES[declaration.split()[0]]


def _fields(body):
    for line in " ".join(body.split()).split(";")[:-1]:
        if function := re.fullmatch(r" ?(.*) \(\*(\w+)\)\((.*)\)", line):
            arguments = [_type_of(one) for one in function[3].split(",") if one != "void"]
            yield function[2], ct.CFUNCTYPE(TYPES[function[1]], *arguments)
        else:
            yield from ((name, _type_of(line)) for name in re.findall(r"(\w+)(?:,|$)", line))


for _name, _body in re.findall(r"typedef struct (\w+) \{(.*?)\}", HEADER, re.DOTALL):
    TYPES[_name] = type(_name, (ct.Structure,), {"_fields_": list(_fields(_body))})

# Without `static inline`, the headers' own functions are exported.
_SOURCE = """
#include <Python.h>
#define static
#define inline
#include "classica_python.h"
"""


def matrix(values):
    array = np.asarray(values)
    array = array if array.dtype == np.float32 else array.astype(np.float64, copy=False)
    array = array[:, None] if array.ndim == 1 else array
    strides = [stride // array.itemsize for stride in array.strides]
    view = TYPES["classica_matrix"](array.ctypes.data, 8 // array.itemsize, *array.shape, *strides)
    view.array = array
    return view


def changed(struct, **fields):
    struct.kept = [*getattr(struct, "kept", []), fields]
    for name, value in fields.items():
        kind = dict(struct._fields_)[name]
        if kind is TYPES["classica_matrix"] and not isinstance(value, kind):
            value = matrix(value)
            struct.kept.append(value)
        setattr(struct, name, value.ctypes.data if isinstance(value, np.ndarray) else value)
    return struct


def training(X, **parts):
    struct = TYPES["classica_training"]
    return changed(struct(ct.sizeof(struct)), X=X, **parts)


class Refused(Exception):
    def __init__(self, status, message):
        super().__init__(message)
        self.status = status


class Api:
    def __init__(self, folder):
        (folder / "headers.c").write_text(_SOURCE)
        flags = ["-std=c99", "-pedantic", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC"]
        if sys.platform == "darwin":
            flags += ["-undefined", "dynamic_lookup"]
        includes = [f"-I{INCLUDE}", "-isystem", sysconfig.get_path("include")]
        command = ["cc", *flags, *includes, "headers.c", "-o", "headers.so"]
        subprocess.run(command, cwd=folder, check=True)
        self.headers = ct.PyDLL(str(folder / "headers.so"))
        table = ct.POINTER(TYPES["classica_api"])()
        assert self.headers.classica_import(ct.c_uint64(1), ct.byref(table)) == OK
        self.table = table.contents

    def options(self, name, **fields):
        defaults = getattr(self.headers, f"classica_{name}_defaults")
        defaults.restype = TYPES[f"classica_{'forest' if name == 'tree' else name}_options"]
        return changed(defaults(), **fields)

    def status(self, function, *arguments):
        def passed(value):
            if isinstance(value, np.ndarray):
                return value.ctypes.data
            return ct.addressof(value) if isinstance(value, ct.Structure) else value

        return getattr(self.table, function)(*map(passed, arguments))

    def call(self, function, *arguments):
        if status := self.status(function, *arguments):
            raise Refused(status, self.table.last_error().decode())

    def fit(self, name, rows, validation=None, **fields):
        function = {"tree": "fit_forest", "kdtree": "build_kdtree"}.get(name, f"fit_{name}")
        given = (rows, validation) if name == "boosting" else (rows,)
        handle = np.zeros(1, np.uint64)
        self.call(function, *given, self.options(name, **fields), handle)
        return int(handle[0])

    def describe(self, handle):
        info = TYPES["classica_info"](ct.sizeof(TYPES["classica_info"]))
        self.call("describe", handle, info)
        return info

    def predict(self, handle, X, function="predict"):
        info, rows = self.describe(handle), matrix(X)
        widths = {"predict": info.n_outputs, "predict_proba": info.n_classes}
        out = np.full((rows.n_rows, widths.get(function, info.n_scores)), np.nan)
        self.call(function, handle, rows, 0, out, out.size)
        return out

    def query(self, handle, X, k):
        distances, rows = np.empty((len(X), k)), np.empty((len(X), k), np.int64)
        self.call("query", handle, matrix(X), k, 0, distances, rows, rows.size)
        return distances, rows
