"""Writing a result's recipe as a Python script."""

import base64
import contextlib
import textwrap
import zlib
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

import numpy as np

import napari_eigenseg

from ...arrays.dask_compute import is_lazy
from ...io.read import read_image
from ...settings import DEFAULTS
from ..layers.prefill import pixels_of
from ..layers.source import Source
from ..layers.state import LayerState, Recipe
from .lessons import moved_scribbles

if TYPE_CHECKING:
    from ...pipeline.model import Model


def as_script(state: LayerState, viewer: Any) -> str:
    """Return code that sets ``labels`` to the same array, painting aside."""
    recipe, source = state.recipe, state.labelled_source
    if recipe.model_path is not None:
        recipe, source = _since_saving(state, recipe.model_path)
    state = replace(state, source=source)
    lines: list[str] = []
    pairs = zip(recipe.sources, recipe.masks, strict=True)
    inputs = [
        _input(source, mask, str(n), lines) for n, (source, mask) in enumerate(pairs, start=1)
    ]
    chosen = recipe.arguments.items()
    arguments = [f"{name}={value!r}" for name, value in chosen if value != DEFAULTS.get(name)]
    device = state.result.request.device.name
    on_device = [] if device == "cpu" else [f"device={device!r}"]
    if not (recipe.arguments or recipe.model_path):
        raise ValueError("This model was not fitted here. Save it and load it, or click Segment.")
    if recipe.lesson:
        each = ", ".join(map(_sparse_literal, recipe.scribbles))
        lines.append(f"scribbles = [{each}]" if inputs[1:] else f"scribbles = {each}")
        arguments.append("scribbles=scribbles")

    is_fitted_image = len(inputs) == 1 and recipe.sources[0] is state.source and not recipe.lesson
    if recipe.model_path is not None:
        lines.append(f"model = eigenseg.load_model({recipe.model_path!r})")
    elif len(inputs) > 1:
        images, masks = (", ".join(names) for names in zip(*inputs, strict=True))
        lines.append(_call("model = eigenseg.fit", f"[{images}]", f"masks=[{masks}]", *arguments))
    else:
        image, mask = inputs[0]
        lines.append(
            _call("result = eigenseg.segment", image, f"mask={mask}", *arguments, *on_device)
        )
        if state.model:
            lines.append("model = result.model")
        if is_fitted_image:
            lines.append("labels = result.labels")
    known = {id(source): names for source, names in zip(recipe.sources, inputs, strict=False)}

    def named(source: Source, mask: Any) -> tuple[str, str]:
        if id(source) not in known:
            known[id(source)] = _input(source, mask, str(len(known) + 1), lines)
        image, mask = known[id(source)]
        return image, f"mask={mask}"

    pairs = zip(recipe.sources, recipe.painted, strict=False)
    painted = next((array for each, array in pairs if each is source and array.nnz), None)
    inside = "(labels[painted.coords] > 0)"
    if painted is not None and any(edit.method == "exclude" for edit in recipe.edits):
        lines.append(_call("inside = model.predict", *named(source, state.mask)) + " > 0")
        inside = "inside[painted.coords]"
    for method, values, split_on in recipe.edits:
        image_and_mask = named(*split_on) if split_on else ()
        lines.append(_call(f"model = model.{method}", *map(repr, values), *image_and_mask))
        if is_fitted_image and method in ("merge", "exclude"):
            label = values[0] if method == "merge" else 0
            lines.append(f"labels = np.where(np.isin(labels, {list(values)}), {label}, labels)")
        elif is_fitted_image and method == "split":
            lines.append(_call("halves = model.predict", *named(state.source, state.mask)))
            moved = f"(labels == {values[0]}) & (halves == model.classes[-1])"
            lines.append(f"labels = np.where({moved}, halves, labels)")
    if not is_fitted_image:
        lines.append(_call("labels = model.predict", *named(state.source, state.mask), *on_device))
    if painted is not None:  # painted pixels overrule the model
        lines.append(f"painted = {_sparse_literal(moved_scribbles(painted, recipe.edits))}")
        lines.append(f"labels[painted.coords] = painted.data * {inside}")
    code = "\n".join(lines) + "\n"
    for layer in (layer for source in (*recipe.sources, state.source) for layer in source.layers):
        if layer not in viewer.layers and f".layers[{layer.name!r}]" in code:
            raise ValueError(f"The script needs the layer '{layer.name}', which has been deleted.")
    return _with_imports(code)


def _since_saving(state: LayerState, path: str) -> tuple[Recipe, Source]:
    """Leave out the edits, and any corrected pixel size, that were saved over a loaded model."""
    recipe, now, saved = state.recipe, cast("Model", state.model), napari_eigenseg.load_model(path)
    versions = [*enumerate(recipe.versions)] or [(len(recipe.edits), now)]
    text = saved.to_json()
    is_corrected = saved.signature == now.signature != versions[0][1].signature
    for count, model in reversed(versions):
        model = replace(model, signature=saved.signature, object_rule=saved.object_rule)
        if model.to_json() == text:
            source = state.source if is_corrected else state.labelled_source
            return replace(recipe, edits=recipe.edits[count:]), source
    raise ValueError(f"{path} no longer holds this model. Save the model, and load that.")


def _call(start: str, *arguments: str) -> str:
    return f"{start}({', '.join(arguments)})"


def _input(source: Source, mask: Any, number: str, lines: list[str]) -> tuple[str, str]:
    """Add the lines that load an image and its mask, and return the names of both."""
    for layer, array in zip(source.layers, source.arrays, strict=True):
        if not (source.crop or layer.multiscale or is_lazy(array)) and not _same(
            pixels_of(layer), array
        ):
            raise ValueError(f"The pixels of '{layer.name}' have changed. Segment it again first.")
    arrays = [_pixels(layer, source) for layer in source.layers]
    described = f"{source.axes!r}, {source.spacing!r}"
    if len(arrays) == 1:
        names = repr(source.channel_names)
        lines.append(_call(f"image{number} = eigenseg.Micrograph", arrays[0], described, names))
    else:
        channels = zip(source.channel_names or (), arrays, strict=True)
        entries = [
            f"    {name!r}: eigenseg.Micrograph({array}, {described})," for name, array in channels
        ]
        lines += [f"image{number} = {{", *entries, "}"]
    if mask is None:
        return f"image{number}", "None"
    source.require_room("A script's mask")
    lines.append(f"mask{number} = {_literal(mask != 0)}")
    return f"image{number}", f"mask{number}"


def _pixels(layer: Any, source: Source) -> str:
    """Read the layer's file if that gives its pixels, so that the script outlives the viewer."""
    code = f"napari.current_viewer().layers[{layer.name!r}].data"
    if layer.multiscale:
        code += f"[{source.level}]"
    elif layer.source.path and not is_lazy(layer.data):
        with contextlib.suppress(ValueError):
            stored = read_image(layer.source.path).data
            if _same(stored, pixels_of(layer)):
                code = f"eigenseg.read_image({str(layer.source.path)!r}).data"
    index = (
        f"{source.crop[d].start}:{source.crop[d].stop}" if d in source.crop else ":"
        for d in range(layer.ndim)
    )
    return f"{code}[{', '.join(index)}]" if source.crop else code


def _same(a: Any, b: Any) -> bool:
    return a is b or (a.dtype == b.dtype and np.array_equal(a, b, equal_nan=True))


def _literal(array: Any) -> str:
    """Embed an array, because masks and scribbles may change or never be saved."""
    packed = base64.b64encode(zlib.compress(array.tobytes(), 9)).decode()
    text = "\n".join(f'    "{line}"' for line in textwrap.wrap(packed, 92))
    unpacked = f"zlib.decompress(base64.b64decode(\n{text}\n))"
    return f"np.frombuffer({unpacked}, {array.dtype.name!r}).reshape{array.shape}"


def _sparse_literal(array: Any) -> str:
    values, places = _literal(array.data), _literal(np.array(array.coords))
    return f"scipy.sparse.coo_array(({values}, tuple({places})), shape={array.shape})"


def _with_imports(code: str) -> str:
    needed = {
        "base64.": "base64",
        "zlib.": "zlib",
        "napari.current": "napari",
        "np.": "numpy as np",
        "scipy.": "scipy.sparse",
    }
    imports = [f"import {module}\n" for use, module in needed.items() if use in code]
    return "".join(imports) + "import napari_eigenseg as eigenseg\n\n" + code
