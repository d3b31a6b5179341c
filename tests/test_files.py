import contextlib
import json
import os
import zipfile

import numpy as np
import pytest
from scipy import sparse
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import KFold

import classica as cl
from classica.state import Decoder, Encoder

X, Y = [[1.0, "a"], [2.0, "b"], [3.0, "a"], [4.0, "c"]], [0, 1, 1, 2]


@pytest.fixture
def path(tmp_path):
    cl.DecisionTreeClassifier(random_state=0).fit(X, Y).save(tmp_path / "model")
    return tmp_path / "model"


@contextlib.contextmanager
def edited(path):
    """The file's document and arrays. They are written back with valid checksums."""
    with np.load(path) as archive:
        arrays = dict(archive)
    document = json.loads(arrays.pop("model.json"))
    yield document, arrays
    with path.open("wb") as file:
        np.savez(file, **arrays)
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("model.json", json.dumps(document))


def test_values_survive_json():
    values = {
        1: (np.inf, [None, 2**70, "é"]),
        "scalar": np.float32(0.1),
        "objects": np.array([["a", 1]], object),
        "sparse": sparse.csr_array(np.eye(2)),
        "splitter": KFold(3),
    }
    encoder = Encoder()
    text = json.dumps(encoder.encode(values, "values"), allow_nan=False)
    assert repr(Decoder(encoder.arrays, []).decode(json.loads(text))) == repr(values)


def test_a_rewritten_file_loads(path):
    with edited(path):
        pass
    assert cl.load(path).predict(X).tolist() == Y


def test_a_file_cut_short_is_damaged(path):
    whole = path.read_bytes()
    for length in range(0, len(whole), 97):
        path.write_bytes(whole[:length])
        with pytest.raises(cl.DamagedFileError, match="Save the model again"):
            cl.load(path)


def test_a_changed_byte_is_refused_or_harmless(path):
    whole, n_refused = path.read_bytes(), 0
    for place in range(0, len(whole), 11):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert cl.load(path).predict(X).tolist() == Y
        except cl.DamagedFileError:
            n_refused += 1
    assert n_refused > len(whole) / 11 / 2


@pytest.mark.parametrize(("field", "value"), [("child", 1000), ("child", 2), ("test", 99 << 4)])
def test_a_node_that_points_outside_is_refused(path, field, value):
    with edited(path) as (_, arrays):
        arrays["model.trees_.0.nodes"][field][0] = value
    with pytest.raises(cl.DamagedFileError, match="node"):
        cl.load(path)


@pytest.mark.parametrize("name", ["Popen", "load", "GridSearchCV"])
def test_only_known_classes_are_built(path, name):
    with edited(path) as (document, _):
        document["model"]["attributes"]["schema_"]["class"] = name
    with pytest.raises(cl.DamagedFileError, match="unknown class"):
        cl.load(path)


def test_pickled_arrays_are_refused(path):
    with edited(path) as (_, arrays):
        arrays["model.classes_"] = np.array([0, 1, 2], object)
    with pytest.raises(cl.DamagedFileError, match="pickle"):
        cl.load(path)


def test_an_array_cannot_claim_more_than_the_file_holds(path):
    with zipfile.ZipFile(path, "a") as archive, archive.open("huge.npy", "w") as entry:
        header = {"descr": "<f8", "fortran_order": False, "shape": (2**28,)}
        np.lib.format.write_array_header_1_0(entry, header)
    with pytest.raises(cl.DamagedFileError, match="size"):
        cl.load(path)


def test_compressed_entries_are_refused(path):
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("zeros.npy", bytes(10**6), zipfile.ZIP_DEFLATED)
    with pytest.raises(cl.DamagedFileError, match="larger than"):
        cl.load(path)


def test_a_newer_format_is_told_from_damage(path):
    with edited(path) as (document, _):
        document.update(format=2, model="anything")
    with pytest.raises(cl.NewerFormatError, match="Upgrade"):
        cl.load(path)


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    before = path.read_bytes()

    def interrupt(*_, **__):
        assert path.read_bytes() == before  # which is what a kill would leave
        raise KeyboardInterrupt

    monkeypatch.setattr(np.lib.format, "write_array", interrupt)
    with pytest.raises(KeyboardInterrupt):
        cl.DecisionTreeRegressor().fit(X, Y).save(path)
    assert path.read_bytes() == before
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.skipif(os.name != "posix", reason="needs permissions and links")
def test_saving_again_keeps_permissions_and_links(path):
    path.chmod(0o600)
    link = path.with_name("link")
    link.symlink_to(path)
    cl.DecisionTreeRegressor().fit(X, Y).save(link)
    assert type(cl.load(path)) is cl.DecisionTreeRegressor
    assert path.stat().st_mode & 0o777 == 0o600


def test_what_cannot_be_saved_is_named(path):
    with pytest.raises(NotFittedError):
        cl.DecisionTreeRegressor().save(path)
    with pytest.raises(FileNotFoundError, match="create the folder"):
        cl.load(path).save(path.parent / "absent" / "model")
    with pytest.raises(TypeError, match="model.max_depth.*function"):
        cl.load(path).set_params(max_depth=lambda: 1).save(path)
