"""`help()` explains every public name, and its examples give what they say."""

import doctest
import inspect
import re
import typing
import warnings

import pytest

import napari_eigenseg
from napari_eigenseg import Model, Result, Settings, fit, segment
from napari_eigenseg.settings import CONTROLS, SettingKeywords

ENGINE_ONLY = {
    "of",
    "classify",
    "predictor",
    "read",
    "object_rule_for",
    "recalibrated",
}  # these take the engine's own types
PUBLIC = {name: getattr(napari_eigenseg, name) for name in napari_eigenseg.__all__} | {
    f"{owner.__name__}.{name}": method
    for owner in (Model, Result, Settings)
    for name, method in inspect.getmembers(owner, inspect.isfunction)
    if not name.startswith("_") and name not in ENGINE_ONLY
}


def section(documented, title):
    pattern = rf"^{title}\n-+\n(.*?)(?=^[\w ]+\n-+$|\Z)"
    found = re.search(pattern, inspect.getdoc(documented), re.MULTILINE | re.DOTALL)
    return found[1] if found else ""


def described(documented, *titles):
    """Return the names that have an entry in these sections."""
    lines = "\n".join(section(documented, title) for title in titles).splitlines()
    heads = (line.split(" : ")[0] for line in lines if line[:1].strip())
    return set(re.findall(r"\w+", " ".join(heads)))


@pytest.mark.parametrize("name", PUBLIC)
def test_parameters_and_returns_are_described(name):
    documented = PUBLIC[name]
    if inspect.isfunction(documented):
        signature = inspect.signature(documented)
        assert described(documented, "Parameters") == signature.parameters.keys() - {"self"}
        assert section(documented, "Returns") or signature.return_annotation is None
    else:
        assert described(documented, "Parameters", "Attributes") or issubclass(documented, Warning)


@pytest.mark.usefixtures("in_empty_folder")
@pytest.mark.parametrize("name", PUBLIC)
def test_the_example_runs(name):
    text = section(PUBLIC[name], "Examples")
    with warnings.catch_warnings():
        outcome = doctest.DocTestRunner().run(
            doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
        )
    assert outcome.attempted
    assert not outcome.failed


@pytest.mark.parametrize("function", [segment, fit])
def test_help_and_editors_know_every_setting(function):
    keywords = typing.get_type_hints(SettingKeywords).keys()
    assert keywords == CONTROLS.keys() - {"n_classes"} == described(function, "Other Parameters")
    assert function.__annotations__["settings"] == typing.Unpack[SettingKeywords]
    assert described(Settings, "Parameters") == CONTROLS.keys()
