import pytest

from tests.capi.bridge import Api


@pytest.fixture(scope="session")
def api(tmp_path_factory):
    return Api(tmp_path_factory.mktemp("capi"))
