"""Build with `python setup.py build_ext --inplace`, where classica and Cython are installed."""

from Cython.Build import cythonize
from setuptools import Extension, setup

import classica

include = [classica.get_include()]
extension = Extension("rollout", ["rollout.pyx"], include_dirs=include)
setup(name="rollout", ext_modules=cythonize([extension], include_path=include))
