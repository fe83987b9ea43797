"""The steps and channel names that the dialects of TIFF record."""

import re
from typing import Any, NamedTuple
from xml.etree import ElementTree

import tifffile

from ....arrays.channels import is_file_name
from ..label_note import LabelNote
from ..units import FINEST_PRINT, in_microns, in_seconds, is_print_size
from .ome import ome_steps
from .sem import sem_steps

_TAG_UNITS = {2: "inch", 3: "cm", 4: "mm", 5: "um"}


class TiffMetadata(NamedTuple):
    steps: dict[str, float | None]  # in µm by axis; for T, in seconds
    names: list[str | None]
    note: LabelNote | None = None


def tiff_metadata(file: tifffile.TiffFile, series: tifffile.TiffPageSeries) -> TiffMetadata:
    page = series.keyframe
    if series.kind == "ome":
        return _from_ome(str(file.ome_metadata))
    if series.kind in ("mmstack", "ndtiff"):
        return _from_micro_manager(file.micromanager_metadata or {}, page)
    if series.kind == "lsm":
        return _from_lsm(file.lsm_metadata or {})
    if file.imagej_metadata:
        return _from_imagej(file.imagej_metadata, page)
    if file.is_fei or file.is_sem:
        return TiffMetadata(sem_steps(file), [])
    if file.is_svs and (size := re.search(r"\|\s*MPP = ([\d.]+)", page.description)):
        return TiffMetadata(dict.fromkeys("YX", in_microns(size[1], "um")), [])
    unit = _TAG_UNITS.get(page.resolutionunit)
    steps = {axis: _tag_step(page, axis, unit) for axis in "YX"}
    return TiffMetadata(
        {axis: step for axis, step in steps.items() if step and step < FINEST_PRINT},
        [*map(_qptiff_name, series)] if series.kind == "qpi" else [],
    )


def _from_ome(xml: str) -> TiffMetadata:
    image = ElementTree.fromstring(xml).findall("{*}Image")[0]
    [pixels] = image.findall("{*}Pixels")
    names = [channel.get("Name") for channel in pixels.findall("{*}Channel")]
    return TiffMetadata(ome_steps(pixels), names, LabelNote.parse(image.findtext("{*}Description")))


def _from_micro_manager(fields: dict[str, Any], page: tifffile.TiffPage) -> TiffMetadata:
    summary, plane = fields.get("Summary", {}), page.tags.valueof("MicroManagerMetadata") or {}
    size = in_microns(plane.get("PixelSizeUm", summary.get("PixelSize_um")), "um")
    depth = in_microns(abs(float(summary.get("z-step_um", 0))), "um")
    steps = {"T": in_seconds(summary.get("Interval_ms"), "ms"), "Z": depth, "Y": size, "X": size}
    return TiffMetadata(steps, summary.get("ChNames", []))


def _from_lsm(fields: dict[str, Any]) -> TiffMetadata:
    steps = {axis: in_microns(fields.get(f"VoxelSize{axis}"), "m") for axis in "ZYX"}
    steps["T"] = in_seconds(fields.get("TimeIntervall"), "s")  # tifffile's spelling
    return TiffMetadata(steps, (fields.get("ChannelColors") or {}).get("ColorNames", []))


def _qptiff_name(page: Any) -> str | None:
    return ElementTree.fromstring(page.aspage().description).findtext("Name")


def _from_imagej(fields: dict[str, Any], page: tifffile.TiffPage) -> TiffMetadata:
    def unit(key: str) -> str:
        escaped = str(fields.get(key, fields.get("unit")))
        return re.sub(r"\\u([0-9A-Fa-f]{4})", lambda code: chr(int(code[1], 16)), escaped)

    steps = {
        "Z": in_microns(abs(fields.get("spacing", 1)), unit("zunit")),  # a step of 1 is left out
        "Y": _tag_step(page, "Y", unit("yunit")),
        "X": _tag_step(page, "X", unit("unit")),
    }
    # ImageJ adopts the print resolution of a picture that it opens, as if it were a calibration.
    if unit("unit") in ("inch", "cm") and is_print_size(steps["X"]):
        steps = {}
    steps["T"] = in_seconds(fields.get("finterval"), unit("tunit") if "tunit" in fields else "s")
    return TiffMetadata(steps, _imagej_names(fields))


def _imagej_names(fields: dict[str, Any]) -> list[str | None]:
    """Return the labels of the planes, if these depend on the channel alone."""
    labels, count = fields.get("Labels", []), fields.get("channels", 1)
    titles = [
        label.partition("\n")[0] for label in ([labels] if isinstance(labels, str) else labels)
    ]
    # Labels such as "a_dapi.tif", or "c:1/3 - a" from Bio-Formats, differ from image to image.
    # So may that of a lone channel, which is often the title of a slice.
    if count == 1 or any(
        title not in ("", titles[plane % count])
        or is_file_name(title)
        or re.match(r"[czt]:\d+/\d+", title)
        for plane, title in enumerate(titles)
    ):
        return []
    return list(titles[:count])


def _tag_step(page: tifffile.TiffPage, axis: str, unit: str | None) -> float | None:
    pixels, length = page.tags.valueof(f"{axis}Resolution", (0, 0))
    # The tag is a rounded reciprocal: six digits bring back the size that was entered.
    step = in_microns(length / pixels, unit) if pixels else None
    return step and float(f"{step:.6g}")
