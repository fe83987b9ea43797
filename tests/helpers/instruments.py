"""Small files laid out as instruments write them, with no more fields than their readers need."""

import json
import re
import struct
from pathlib import Path

import imagecodecs
import mrcfile
import numpy as np
import tifffile
from files import noise

CZI_XML = """<ImageDocument><Metadata><Information><Image><Dimensions>
<Channels><Channel Name="DAPI"/><Channel Name="GFP"/></Channels>
<S><Scenes><Scene Index="0" Name="A1"/><Scene Index="1" Name="B/2"/></Scenes></S>
<T><Positions><Interval><Increment>30</Increment></Interval></Positions></T>
</Dimensions></Image></Information><Scaling><Items>
<Distance Id="X"><Value>2e-07</Value></Distance><Distance Id="Y"><Value>2e-07</Value></Distance>
<Distance Id="Z"><Value>1.5e-06</Value></Distance></Items></Scaling></Metadata></ImageDocument>"""


def write_czi(path, tiles, compression=0):
    """Write (place, pixels) tiles. A place gives starts by dimension, and perhaps a "shrink"."""

    def segment(kind, content):
        return struct.pack("<16sqq", kind, len(content), len(content)) + content

    body, entries, start = b"", [], 32 + 512
    for place, pixels in tiles:
        place, stored = dict(place), dict(zip("YX", pixels.shape, strict=False))
        shrink, kind = place.pop("shrink", 1), 3 if pixels.ndim == 3 else pixels.itemsize - 1
        spans = [
            struct.pack("<4siifi", a.encode(), place.get(a, 0), shrink * stored[a], 0, stored[a])
            if a in stored
            else struct.pack("<4siifi", a.encode(), place[a], 1, 0, 1)
            for a in dict.fromkeys([*"XY", *place])
        ]
        head = (b"DV", kind, start + len(body), 0, compression, shrink > 1, 0, b"", len(spans))
        entries.append(entry := struct.pack("<2siqiiBB4si", *head) + b"".join(spans))
        data = (pixels[..., ::-1] if pixels.ndim == 3 else pixels).tobytes()
        if compression == 5:
            data = imagecodecs.zstd_encode(data)
        elif compression == 1:
            data = imagecodecs.jpeg8_encode(pixels[..., ::-1].copy(), 100, subsampling="444")
        elif compression == 4:  # JPEG XR alone decodes to RGB
            data = imagecodecs.jpegxr_encode(pixels, 100)
        elif compression == 6:
            data = b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        content = struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0") + data
        body += segment(b"ZISRAWSUBBLOCK", content)
    directory = struct.pack("<i124x", len(entries)) + b"".join(entries)
    directory = segment(b"ZISRAWDIRECTORY", directory)
    xml = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(CZI_XML), 0) + CZI_XML.encode())
    places = (start + len(body), start + len(body) + len(directory))
    header = struct.pack("<4i32xiqqiq", 1, 0, 0, 0, 0, *places, 0, 0).ljust(512, b"\0")
    Path(path).write_bytes(segment(b"ZISRAWFILE", header) + body + directory + xml)
    return path


def czi_planes(pixels, axes):
    places = np.ndindex(pixels.shape[: len(axes)])
    return [(dict(zip(axes, place, strict=True)), pixels[place]) for place in places]


def write_lif(path, images):
    """Write 8-bit images, given by name as (pixels, axes). M counts tiles, and W wavelengths."""
    kinds = {"X": (1, 2e-7, "m"), "Y": (2, 2e-7, "m"), "Z": (3, -1.5e-6, "m"), "T": (4, 30, "s")}
    kinds |= {"W": (5, 1e-8, "m"), "M": (10, 1, "")}
    elements, blocks = "", b""
    for number, (name, (pixels, axes)) in enumerate(images.items()):
        sizes, strides = (dict(zip(axes, x, strict=True)) for x in (pixels.shape, pixels.strides))
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="0" Resolution="8" LUTName="Red" Min="0" '
            f'Max="255" NameOfMeasuredQuantity="" Unit="" IsLUTInverted="0" BitInc="0" '
            f'BytesInc="{at * strides.get("C", 0)}"><ChannelProperty><Key>DyeName</Key>'
            f"<Value>Leica/{dye}</Value></ChannelProperty></ChannelDescription>"
            for at, dye in enumerate(["DAPI", "GFP"][: sizes.get("C", 1)])
        )
        spans = "".join(
            f'<DimensionDescription DimID="{code}" NumberOfElements="{sizes[axis]}" Origin="5e-7" '
            f'Length="{step * (sizes[axis] - 1)}" Unit="{unit}" BytesInc="{strides[axis]}" '
            'BitInc="0"/>'
            for axis, (code, step, unit) in kinds.items()
            if axis in sizes
        )
        block = f"MemBlock_{number}"
        elements += (
            f'<Element Name="{name}"><Data><Image><ImageDescription><Channels>{channels}</Channels>'
            f"<Dimensions>{spans}</Dimensions></ImageDescription></Image></Data>"
            f'<Memory Size="{pixels.size}" MemoryBlockID="{block}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 0x70, 0, 0x2A, pixels.size, 0x2A, len(block))
        blocks += block.encode("utf-16-le") + pixels.tobytes()
    xml = (
        '<LMSDataContainerHeader Version="2"><Element Name="project">'
        f"<Children>{elements}</Children></Element></LMSDataContainerHeader>"
    )
    header = struct.pack("<IIBI", 0x70, 2 * len(xml) + 5, 0x2A, len(xml))
    Path(path).write_bytes(header + xml.encode("utf-16-le") + blocks)
    return path


def write_lof(path, pixels):
    """Write one ZYX image. Unlike in a LIF, its pixels come before its description."""
    lif = Path(write_lif(path, {"a": (pixels, "ZYX")})).read_bytes()
    xml = lif[13:][: 2 * struct.unpack_from("<I", lif, 9)[0]].decode("utf-16-le")
    xml = re.sub('<Element Name="project"><Children>|</Children></Element>', "", xml)

    def text(words):
        head = struct.pack("<IIBI", 0x70, 2 * len(words) + 5, 0x2A, len(words))
        return head + words.encode("utf-16-le")

    block = struct.pack("<BIBIBQ", 0x2A, 1, 0x2A, 0, 0x2A, pixels.size) + pixels.tobytes()
    Path(path).write_bytes(text("LMS_Object_File") + block + text(xml))
    return path


def _nikon_fields(fields):
    """Encode nested dicts as Nikon's "lite variant"."""
    encoded = b""
    for name, value in fields.items():
        kind = {bool: 1, int: 2, float: 6, str: 8, dict: 11}[type(value)]
        head = struct.pack("<BB", kind, len(name) + 1) + f"{name}\0".encode("utf-16-le")
        if kind == 11:
            inner = _nikon_fields(value)
            sizes = struct.pack("<IQ", len(value), len(head) + 12 + len(inner))
            encoded += head + sizes + inner + bytes(8 * len(value))
        elif kind == 8:
            encoded += head + f"{value}\0".encode("utf-16-le")
        else:
            encoded += head + struct.pack({1: "<?", 2: "<i", 6: "<d"}[kind], value)
    return encoded


def write_nd2(path, pixels):
    """Write 16-bit (time, position, z, channel, y, x) pixels, with two positions and channels."""
    times, _, depth, _, height, width = pixels.shape
    frames = np.moveaxis(pixels, 3, -1).reshape(-1, height, width, 2)
    attributes = {"uiWidth": width, "uiWidthBytes": 4 * width, "uiHeight": height, "uiComp": 2}
    attributes |= {"uiBpcInMemory": 16, "uiBpcSignificant": 16, "uiSequenceCount": len(frames)}
    attributes |= {"uiVirtualComponents": 2, "eCompression": 2, "ePixelType": 1}
    points = {
        f"i{at}": {"dPosX": 0.0, "dPosY": 0.0, "dPosZ": 0.0, "dPosName": name, "dPFSOffset": 0.0}
        for at, name in enumerate(["A1", "B/2"])
    }
    stack = {"uiCount": depth, "dZStep": 1.5, "dZLow": 0.0, "dZHigh": 1.5 * (depth - 1)}
    experiment = {}
    for kind, loop in [
        (4, stack | {"dZHome": 0.0, "iType": 2}),
        (2, {"uiCount": 2, "bUseZ": False, "Points": points}),
        (1, {"uiCount": times, "dStart": 0.0, "dPeriod": 0.0, "dDuration": 0.0}),
    ]:
        inner = {"ppNextLevelEx": {"i0": experiment}} if experiment else {}
        experiment = {"eType": kind, "uLoopPars": loop} | inner
    planes = {
        f"a{at}": {"sDescription": name, "uiCompCount": 1, "uiColor": 255, "uiModalityMask": 1}
        | {"pFluorescentProbe": {"m_sName": name}}
        for at, name in enumerate(["DAPI", "GFP"])
    }
    picture = {"sPicturePlanes": {"uiCount": 2, "uiCompCount": 2, "sPlaneNew": planes}}
    picture |= {"dCalibration": 0.2, "bCalibrated": True, "dAspect": 1.0, "dTimeAbsolute": 0.0}
    picture |= {"ePictureXAxis": 0, "ePictureYAxis": 0, "dXPos": 0.0, "dYPos": 0.0, "dZPos": 0.0}
    clock = np.arange(len(frames)) * 30_000.0 * times / len(frames)
    chunks = {
        b"ND2 FILE SIGNATURE CHUNK NAME01!": b"Ver3.0".ljust(64, b"\0"),
        b"ImageAttributesLV!": _nikon_fields({"SLxImageAttributes": attributes}),
        b"ImageMetadataLV!": _nikon_fields({"SLxExperiment": experiment}),
        b"ImageMetadataSeqLV|0!": _nikon_fields({"SLxPictureMetadata": picture}),
        b"CustomData|AcqTimesCache!": clock.tobytes(),
    }
    chunks |= {
        b"ImageDataSeq|%d!" % n: bytes(8) + frame.tobytes() for n, frame in enumerate(frames)
    }

    def chunk(name, data):
        name = name.ljust(4072, b"\0") if name.startswith(b"ImageDataSeq") else name
        return struct.pack("<IIQ", 0x0ABECEDA, len(name), len(data)) + name + data

    body, index = b"", b""
    for name, data in chunks.items():
        index += name + struct.pack("<QQ", len(body), len(data))
        body += chunk(name, data)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(body))
    Path(path).write_bytes(body + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))
    return path


def write_mrc(path, pixels, voxel_size=(20, 20, 50)):
    mrcfile.write(path, pixels, overwrite=True, voxel_size=voxel_size)
    return path


def write_svs(path, pixels):
    """Write a level, a thumbnail, a further level and the slide's label, as Aperio does."""
    text = "Aperio Image Library v12.0.0\n|AppMag = 20|MPP = 0.499"
    with tifffile.TiffWriter(path) as file:
        common = {"description": text, "metadata": None, "compression": "zlib"}
        file.write(pixels, tile=(32, 32), **common)
        file.write(pixels[::8, ::8], **common)
        file.write(pixels[::4, ::4], tile=(32, 32), **common)
        file.write(noise(9, 7, 3), subfiletype=1, **common)
    return path


def write_qptiff(path, pixels):
    with tifffile.TiffWriter(path) as file:

        def write(name, plane, **options):
            text = f"<PerkinElmer-QPI-ImageDescription><Name>{name}</Name>"
            text += "</PerkinElmer-QPI-ImageDescription>"
            options |= {"resolution": (2e4, 2e4), "resolutionunit": "centimeter", "metadata": None}
            file.write(plane, description=text, software="PerkinElmer-QPI", **options)

        for shrink in (1, 2):
            for name, plane in zip(("DAPI", "GFP"), pixels[:, ::shrink, ::shrink], strict=True):
                write(name, plane, tile=(16, 16))
            write("", noise(9, 7, 3))  # the thumbnail, and then the overview
    return path


def write_lsm(path, pixels):
    """Write (position, z, channel, y, x) pixels, each plane followed by its thumbnail."""
    fields = np.zeros((), np.dtype(tifffile.TIFF.CZ_LSMINFO))
    fields["MagicNumber"], fields["StructureSize"] = 0x0400494C, fields.nbytes
    for axis, size in zip(("P", "Z", "Channels", "Y", "X"), pixels.shape, strict=True):
        fields[f"Dimension{axis}"] = size
    for axis, step in zip("ZYX", (1.5e-6, 2e-7, 2e-7), strict=True):
        fields[f"VoxelSize{axis}"] = step
    tags = [(34412, "B", fields.nbytes, fields.tobytes())]
    with tifffile.TiffWriter(path) as file:
        for plane in pixels.reshape(-1, *pixels.shape[2:]):
            layout = {"metadata": None, "planarconfig": "separate"}
            file.write(plane, photometric="minisblack", extratags=tags, **layout)
            file.write(noise(3, 4, 4), photometric="rgb", subfiletype=1, **layout)
    return path


def write_micro_manager(folder, pixels):
    """Write 16-bit (position, time, channel, y, x) pixels, as a stack file for each position."""
    positions, times, channels, height, width = pixels.shape
    summary = {"MicroManagerVersion": "1.4", "Prefix": "run", "Positions": positions}
    summary |= {"Frames": times, "Channels": channels, "Slices": 1, "Interval_ms": 30_000}
    summary = json.dumps(summary | {"ChNames": ["DAPI", "GFP"], "PixelSize_um": 0.2}).encode()
    start, size, note = 40 + len(summary), 2 * height * width, b'{"Camera": "Demo"}'
    stride, count = 162 + size + len(note), times * channels
    for position in range(positions):
        body, index = b"", struct.pack("<II", 3453623, count)
        for number, (time, channel) in enumerate(np.ndindex(times, channels)):
            at = start + number * stride
            tags = {256: width, 257: height, 258: 16, 259: 1, 262: 1, 273: at + 162, 274: 1}
            tags |= {277: 1, 278: height, 279: size, 284: 1, 296: 1}
            body += struct.pack("<H", 13)
            body += b"".join(struct.pack("<HHII", code, 4, 1, n) for code, n in tags.items())
            body += struct.pack("<HHII", 51123, 2, len(note), at + 162 + size)
            body += struct.pack("<I", at + stride if number + 1 < count else 0)
            body += pixels[position, time, channel].tobytes() + note
            index += struct.pack("<5I", channel, 0, time, position, at)
        marks = (54773648, start + len(body), 483765892, 0, 99384722, 0, 2355492, len(summary))
        head = struct.pack("<2sHI8I", b"II", 42, start, *marks)
        Path(folder, f"run_MMStack_Pos{position}.ome.tif").write_bytes(
            head + summary + body + index
        )


def with_banner(scan):
    """Add a white strip of 16 rows, with a black frame and lettering."""
    banner = np.full((16, scan.shape[1]), 255, np.uint8)
    banner[[0, -1]] = banner[5:10, 5:-5:3] = 0
    return np.vstack([scan, banner])


def write_fei(path, scan):
    text = "[User]\r\nUser=x\r\n[Scan]\r\nPixelWidth=2e-008\r\nPixelHeight=2e-008\r\n"
    text += f"[Image]\r\nResolutionX={scan.shape[1]}\r\nResolutionY={len(scan)}\r\n"
    tifffile.imwrite(path, with_banner(scan), metadata=None, extratags=[(34682, "s", 0, text)])
    return path


def write_zeiss_sem(path, pixels):
    """The pixel size in the file is that of an image 1024 wide; this one's is 20 nm."""
    text = f"0\r\nAP_PIXEL_SIZE\r\nPixel Size = {20 * pixels.shape[1] / 1024} nm\r\n"
    greys = np.tile(np.arange(256, dtype=np.uint16) * 257, (3, 1))
    tifffile.imwrite(path, pixels, metadata=None, colormap=greys, extratags=[(34118, "s", 0, text)])
    return path
