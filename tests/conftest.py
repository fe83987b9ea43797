import gc

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(params=["nystrom", "random_walk"])
def method(request):
    return request.param


@pytest.fixture
def quick_collections():
    """Leaks are found by collecting garbage. Spare that the millions of objects from before."""
    gc.freeze()
    yield
    gc.unfreeze()


@pytest.fixture
def viewer(quick_collections, make_napari_viewer, npe2pm, monkeypatch):
    # A process that compiles would only take a core from the tests.
    monkeypatch.setattr("napari_eigenseg.plugin.jobs.warm_up._stamp", lambda: None)
    with npe2pm.tmp_plugin(package="napari-eigenseg"), npe2pm.tmp_plugin(package="napari"):
        yield make_napari_viewer(show=True)


@pytest.fixture
def widget(viewer):
    return viewer.window.add_plugin_dock_widget("napari-eigenseg", "Segment")[1]


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def cluster():
    from distributed import LocalCluster

    options = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}
    with LocalCluster(n_workers=2, silence_logs=50, **options) as running:
        yield running
