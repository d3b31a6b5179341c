"""Files of every released format open whole, and give what they gave when they were saved."""

import numpy as np
import pytest

import classica as cl
from classica.state import FORMAT_VERSION
from tests.estimators import estimator_names
from tests.saved_models import FOLDER, frame
from tests.smoke import output


@pytest.mark.parametrize(
    "path", sorted(FOLDER.glob("*/*.model")), ids=lambda path: f"{path.parent.name}/{path.stem}"
)
def test_a_saved_model_gives_its_output(path):
    model = cl.load(path)
    assert model.get_params().keys() == type(model)().get_params().keys()
    found, expected = output(model, frame()[0][:10]), np.load(path.with_suffix(".npy"))
    np.testing.assert_allclose(found, expected, rtol=1e-6, atol=1e-9)


def test_every_estimator_has_a_file_of_the_current_format():
    saved = {path.stem for path in FOLDER.glob(f"format-{FORMAT_VERSION}/*.model")}
    assert saved == set(estimator_names())
