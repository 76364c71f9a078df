import pytest


@pytest.fixture(scope="module", autouse=True)
def no_forced_collections():
    """Each unloading of a model collects garbage, which takes longer than a tiny model's whole run."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("gc.collect", lambda: 0)
        yield
