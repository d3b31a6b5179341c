"""Model files: a zip archive of model.json and one .npy file for each array."""

import json
import math
import os
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.format import read_array_header_1_0, read_array_header_2_0

import classica
from classica.errors import DamagedFileError, NewerFormatError
from classica.state import FORMAT_VERSION, Decoder, Encoder, check_version

FilePath = str | os.PathLike[str]


def write_model(model: object, path: FilePath) -> None:
    """Write the whole file or nothing: a failure leaves what was at `path` as it was."""
    encoder = Encoder()
    document = {
        "format": FORMAT_VERSION,
        "written_by": f"classica {classica.__version__}",
        "model": encoder.encode(model, "model"),
    }
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"Cannot save to {path}: create the folder {target.parent} first.")
    draft = target.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("xb") as file:
            if target.is_file():
                draft.chmod(target.stat().st_mode)
            with zipfile.ZipFile(file, "w") as archive:
                archive.writestr("model.json", json.dumps(document, allow_nan=False))
                for name, array in encoder.arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as entry:
                        np.lib.format.write_array(entry, array, allow_pickle=False)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def read_model(path: FilePath) -> Any:
    with open(path, "rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                stated_size = sum(entry.file_size for entry in archive.infolist())
                if stated_size > os.fstat(file.fileno()).st_size:
                    raise ValueError("its contents are larger than the file")
                document = json.loads(archive.read("model.json"))
                check_version(document["format"])
                names = [name for name in archive.namelist() if name.endswith(".npy")]
                arrays = {name.removesuffix(".npy"): _read_array(archive, name) for name in names}
            if document["model"]["class"] not in classica.__all__:
                raise ValueError("it holds no model")
            return Decoder(arrays, []).decode(document["model"])
        except (NewerFormatError, ImportError, MemoryError):
            raise
        except Exception as error:
            raise DamagedFileError(
                f"{os.fspath(path)} is damaged or is not a classica model ({error}). "
                "Save the model again, or restore the file from a copy."
            ) from error


def _read_array(archive: zipfile.ZipFile, name: str) -> np.ndarray:
    with archive.open(name) as entry:
        is_short = np.lib.format.read_magic(entry) == (1, 0)
        read_header = read_array_header_1_0 if is_short else read_array_header_2_0
        shape, _, dtype = read_header(entry)
        if dtype.hasobject:
            raise ValueError(f"{name} holds a pickle")
        # So nothing large is allocated in vain, and the read reaches the end and its checksum.
        n_bytes = archive.getinfo(name).file_size - entry.tell()
        if math.prod(shape) * max(dtype.itemsize, 1) != n_bytes:
            raise ValueError(f"{name} and its header disagree on its size")
        entry.seek(0)
        return np.lib.format.read_array(entry, allow_pickle=False)
