"""Which reader takes which file. A reader is imported on first use, as some libraries are slow."""

from dataclasses import dataclass
from importlib import import_module
from pathlib import Path

from PIL import Image

from ...utils.atomic import is_zarr
from .scene import Scene


@dataclass(frozen=True)
class Format:
    name: str
    module: str
    endings: str

    def scenes(self, path: Path) -> list[Scene]:
        try:
            reader = import_module(self.module, __package__)
        except ModuleNotFoundError as error:
            raise ValueError(
                f"{self.name} files need the package {error.name}; install it with: "
                'pip install "napari-eigenseg[formats]"'
            ) from error
        return list(reader.scenes(path))


TIFF = Format(
    "TIFF",
    ".tiff.series",
    ".tif .tiff .btf .tf2 .tf8 .ptif .ptiff .ome .svs .ndpi .qptiff .scn .lsm .stk",
)
PICTURE = Format("Picture", ".picture", ".png .jpg .jpeg .bmp .gif .webp .jp2")
ZARR = Format("OME-Zarr", ".zarr.images", ".zarr")
FORMATS = (
    TIFF,
    PICTURE,
    ZARR,
    Format("Zeiss CZI", ".czi", ".czi"),
    Format("Nikon ND2", ".nd2", ".nd2"),
    Format("Leica LIF", ".lif", ".lif .lof"),
    Format("MRC", ".mrc", ".mrc .mrcs .map .rec .st"),
)
_UNREAD = {
    "3DHISTECH MIRAX": ".mrxs",
    "Amira": ".am",
    "Bio-Rad PIC": ".pic",
    "DICOM": ".dcm .dicom",
    "DeltaVision": ".dv .r3d",
    "Gatan DigitalMicrograph": ".dm3 .dm4",
    "HDF5": ".h5 .hdf5",
    "HEIF": ".heic .heif",
    "Hamamatsu VMS": ".vms .vmu",
    "ICS": ".ics",
    "Imaris": ".ims",
    "Leica LEI or XLEF": ".lei .xlef .xlif",
    "MetaImage": ".mha .mhd",
    "NIfTI": ".nii .nii.gz",
    "NRRD": ".nrrd",
    "Olympus": ".oib .oif .oir .vsi",
    "Philips iSyntax": ".isyntax",
    "Photoshop": ".psd",
    "Standard BioTools MCD": ".mcd",
    "Thermo Fisher EMD or SER": ".emd .ser",
    "Ventana BIF": ".bif",  # a TIFF, but its tiles overlap, and tifffile does not stitch them
    "Zeiss ZVI": ".zvi",
    "camera raw": ".arw .cr2 .cr3 .dng .nef",
}
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_REMEDY = "export it as OME-TIFF, from its own software or with Bio-Formats in Fiji"


def format_of(path: Path) -> Format | None:
    if path.is_dir():  # a damaged Zarr counts too, so that it is reported and not passed over
        return ZARR if path.suffix.lower() == ".zarr" or is_zarr(path) else None
    return next((each for each in FORMATS if path.suffix.lower() in each.endings.split()), None)


def why_unread(path: Path) -> str | None:
    """Say what to do with an image in a format that has no reader; None for any other file."""
    for name, endings in _UNREAD.items():
        if path.name.lower().endswith(tuple(endings.split())):
            return f"the {name} format is not supported; {_REMEDY}"
    return None


def guess_format(path: Path) -> Format:
    """Find a reader for a file whose ending has none, or say what to do."""
    if reason := why_unread(path):
        raise ValueError(reason)
    with path.open("rb") as file:
        if file.read(4) in _TIFF_STARTS:
            return TIFF
    try:
        Image.open(path).close()
    except OSError:
        raise ValueError(f"'{path.suffix}' is no known format; {_REMEDY}") from None
    return PICTURE
