"""What classica runs on."""

import platform
from importlib import import_module
from pathlib import Path

import classica
from classica import _core


def get_include() -> str:
    """The folder of the C API's headers, its `.pxd` file and its CMake config."""
    return str(Path(classica.__file__).parent / "include")


def show_config() -> None:
    """Print the versions, instruction set and thread count, for a bug report or a benchmark."""
    facts = {
        "classica": classica.__version__,
        "python": platform.python_version(),
        "platform": platform.platform(),
        "simd": f"{_core.simd_level} (the processor supports {_core.supported_simd_level})",
        "threads": _core.Context().threads,
    }
    for package in ("numpy", "scipy", "sklearn", "narwhals", "threadpoolctl"):
        facts[package] = import_module(package).__version__
    for name, value in facts.items():
        print(f"{name:<14}{value}")
