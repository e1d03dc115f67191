"""Image files as other libraries write them."""

import functools
import io
import struct

import cv2
import imagecodecs
import numpy as np
import pytest
import tifffile
from damage import check_survives
from PIL import Image, ImageOps
from support import ROOT, graph

from dali_rs import DaliError, eager, fn

ROWS, COLUMNS = np.mgrid[:45, :67]
SMOOTH = np.stack([20 + 3 * COLUMNS, 10 + 4 * ROWS, 250 - ROWS - COLUMNS], -1).astype(np.uint8)
NOISE = np.random.default_rng(0).integers(0, 256, (45, 67, 8), np.uint8)
DEEP = np.random.default_rng(1).integers(0, 2**32, (45, 67, 3), np.uint32)


def decode(file, kind="rgb", **arguments):
    return np.asarray(eager.decoders.image(file, output_type=kind, **arguments))


def written(write, *arguments, **options):
    file = io.BytesIO()
    write(file, *arguments, **options)
    return file.getvalue()


def saved(pixels, kind, **options):
    return written((Image.fromarray(pixels) if isinstance(pixels, np.ndarray) else pixels).save, kind, **options)


def pillow(file):
    """Not every build of Pillow has libavif."""
    if file[4:8] == b"ftyp":
        return np.array(Image.fromarray(imagecodecs.avif_decode(file)).convert("RGB"))
    return np.array(ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB"))


def tiff(tags, data):
    """One strip, with tags that are shorts, or fractions if they are pairs."""
    tags, entries = {256: [67], 257: [45], 273: [8], 278: [45], 279: [len(data)]} | tags, b""
    for tag, values in sorted(tags.items()):
        is_fraction = isinstance(values[0], tuple)
        field = np.array(values, "<u4" if is_fraction else "<u2").tobytes()
        if len(field) > 4:
            field, data = struct.pack("<I", 8 + len(data)), data + field
        entries += struct.pack("<HHI4s", tag, 5 if is_fraction else 3, len(values), field)
    return b"II*\0" + struct.pack("<I", 8 + len(data)) + data + struct.pack("<H", len(tags)) + entries + bytes(4)


def bmp(bits, compression, data):
    """Of 6 by 2 pixels, in which index `i` has the colour `(i, 2i, 200)`."""
    palette = b"".join(bytes([200, 2 * index, index, 0]) for index in range(16))
    info = struct.pack("<IiiHHIIiiII", 40, 6, 2, 1, bits, compression, len(data), 0, 0, 16, 0)
    return b"BM" + struct.pack("<III", 118 + len(data), 0, 118) + info + palette + data


def packed(values, bits):
    each = (values.reshape(45, -1, 1) >> np.arange(bits - 1, -1, -1).astype(values.dtype)) & 1
    return np.packbits(each.reshape(45, -1).astype(np.uint8), axis=1).tobytes()


@functools.cache
def exact():
    """Each file, with the values that it stores."""
    files = {}

    def add_tiff(pixels, **options):
        stored = pixels.transpose(2, 0, 1) if options.get("planarconfig") == "separate" else pixels
        options = {"photometric": "rgb", "planarconfig": "contig", "rowsperstrip": 16} | options
        files[f"tiff {pixels.dtype}{pixels.shape} {options}"] = written(tifffile.imwrite, stored, **options), pixels

    for compression in [None, "lzw", "zlib", "packbits", "lzma", "zstd"]:
        predicts = compression not in (None, "packbits")
        add_tiff(NOISE, compression=compression)
        add_tiff(NOISE[..., :3], compression=compression, tile=(32, 16), planarconfig="separate", predictor=predicts)
        add_tiff(DEEP.astype(np.uint16), compression=compression, tile=(16, 48), byteorder=">", predictor=predicts)
    for order in "<>":
        for pixels in [DEEP, DEEP.astype(np.int16), DEEP / 7, (DEEP / 7).astype(np.float32)]:
            add_tiff(pixels, compression="zlib", predictor=True, byteorder=order, bigtiff=True)
    add_tiff(NOISE, photometric="minisblack")
    add_tiff(NOISE[..., :3], compression="webp", compressionargs={"lossless": True}, tile=(32, 32))
    for bits in [1, 3, 7, 10, 12, 14, 19, 31]:
        values = (DEEP >> (32 - bits)).astype(np.min_scalar_type(2**bits - 1))
        files[f"tiff of {bits} bits"] = tiff({258: [bits] * 3, 262: [2], 277: [3]}, packed(values, bits)), values
    backwards = np.packbits(np.unpackbits(NOISE[..., 0].copy()), bitorder="little").tobytes()
    files["tiff with its bits reversed"] = tiff({258: [8], 262: [1], 266: [2]}, backwards), NOISE[..., :1]
    blots = (NOISE[..., 0] > 230) ^ (ROWS * 2 > COLUMNS)
    for compression, tags in [("tiff_ccitt", {}), ("group3", {}), ("group3", {292: 5}), ("group4", {266: 2})]:
        files[f"tiff {compression} {tags}"] = (
            saved(blots, "TIFF", compression=compression, tiffinfo=tags),
            blots[..., None].astype(np.uint8),
        )

    indices = np.array([[5, 5, 5, 5, 1, 2], [9, 8, 7, 6, 0, 0]], np.uint8)[::-1, :, None]
    files["bmp of 4 bits"] = bmp(4, 0, bytes.fromhex("55551200 98760000")), indices
    files["bmp in runs of 8"] = bmp(8, 1, bytes.fromhex("0405 0101 0102 0000 0004 09080706 0001")), indices
    files["bmp in runs of 4"] = bmp(4, 2, bytes.fromhex("0455 0212 0000 0004 9876 0001")), indices
    plain = saved(NOISE[..., 0], "BMP")
    files["bmp whose offset leaves out its palette"] = plain[:10] + struct.pack("<I", 54) + plain[14:], NOISE[..., :1]
    files["bmp of 1 bit"] = saved(blots, "BMP"), blots[..., None].astype(np.uint8)

    files["jp2 in tiles"] = saved(NOISE[..., :4], "JPEG2000", tile_size=(32, 32)), NOISE[..., :4]
    files["j2k"] = saved(NOISE[..., 0], "JPEG2000", no_jp2=True), NOISE[..., :1]
    for bits, values in [(16, DEEP >> 16), (12, DEEP[..., :1] >> 20), (8, DEEP >> 24), (5, DEEP[..., :1] >> 27)]:
        values = values.astype(np.min_scalar_type(2**bits - 1))
        files[f"jp2 of {bits} bits"] = imagecodecs.jpeg2k_encode(values, bitspersample=bits, reversible=True), values
        files[f"lossless jpeg of {bits} bits"] = (
            imagecodecs.jpeg8_encode(values, lossless=True, bitspersample=bits, predictor=4),
            values,
        )
    signed = DEEP[..., :1].astype(np.int16)
    files["signed jp2"] = imagecodecs.jpeg2k_encode(signed, reversible=True), signed
    return files


@functools.cache
def lossy():
    """Each file, and how far its colours may be from Pillow's."""
    files = {
        "jp2": (saved(SMOOTH, "JPEG2000", irreversible=True, quality_layers=[20]), 0),
        "tiff with jpeg": (saved(SMOOTH, "TIFF", compression="jpeg"), 1),
        "tiff with jpeg in YCbCr": (written(tifffile.imwrite, SMOOTH, compression="jpeg", tile=(32, 32)), 6),
        "grey avif": (imagecodecs.avif_encode(SMOOTH[..., 0], 80), 1),
        "avif with alpha": (imagecodecs.avif_encode(np.dstack([SMOOTH, NOISE[..., 0]]), 80), 2),
        "subsampled avif": (imagecodecs.avif_encode(SMOOTH, 80, pixelformat="420"), 6),
    }
    for name in ["arithmetic", "arithmetic_progressive", "thirds", "three_scans"]:
        files[name] = (ROOT / f"dali-python/tests/samples/jpeg/{name}.jpg").read_bytes(), name == "three_scans"
    return files


@pytest.mark.parametrize("name", exact())
def test_stored_values_come_back(name):
    file, values = exact()[name]
    np.testing.assert_array_equal(decode(file, "any_data"), values, strict=True)


@pytest.mark.parametrize("name", lossy())
def test_colours_are_pillow_s(name):
    file, tolerance = lossy()[name]
    np.testing.assert_allclose(decode(file), pillow(file).astype(int), atol=tolerance)
    np.testing.assert_allclose(decode(file, "gray")[..., 0], pillow(file) @ [0.299, 0.587, 0.114], atol=tolerance + 2)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_avif_is_turned_upright(orientation):
    file = (ROOT / f"dali-python/tests/samples/avif/{orientation}.avif").read_bytes()
    stored = Image.fromarray(decode(file, adjust_orientation=False))
    assert stored.size == (10, 6)
    stored.getexif()[274] = orientation
    np.testing.assert_array_equal(decode(file), ImageOps.exif_transpose(stored))


def test_other_depths_and_palettes_become_bytes():
    for name, bits in [
        ("tiff of 3 bits", 3),
        ("tiff of 19 bits", 19),
        ("jp2 of 16 bits", 16),
        ("lossless jpeg of 16 bits", 16),
    ]:
        file, values = exact()[name]
        np.testing.assert_allclose(decode(file), values / (2**bits - 1) * 255, atol=0.501)
    for name in ["bmp of 4 bits", "bmp of 1 bit", "tiff group4 {266: 2}"]:
        np.testing.assert_array_equal(decode(exact()[name][0]), pillow(exact()[name][0]))
    file = imagecodecs.jpeg8_encode(SMOOTH.astype(np.uint16) * 16, bitspersample=12)
    np.testing.assert_array_equal(decode(file, "any_data"), imagecodecs.jpeg8_decode(file))


def test_ycbcr_follows_its_tags():
    weights = np.array([0.2126, 0.7152, 0.0722])
    colours = SMOOTH[::2, ::4].astype(float)
    luma = colours @ weights
    blue, red = ((colours[..., at] - luma) / (2 - 2 * weights[at]) * 112 / 127 + 128 for at in (2, 0))
    blocks = np.dstack([luma * 219 / 255 + 16] * 8 + [blue, red]).round().astype(np.uint8)
    tags = {
        529: [(round(it * 10000), 10000) for it in weights],
        530: [4, 2],
        532: [(it, 1) for it in (16, 235, 128, 240, 128, 240)],
    }
    file = tiff({258: [8] * 3, 262: [6], 277: [3]} | tags, blocks.tobytes())
    np.testing.assert_allclose(decode(file), colours.repeat(2, 0).repeat(4, 1)[:45, :67], atol=2)


@pytest.mark.parametrize("progressive", [False, True])
def test_a_damaged_jpeg_is_read_on_request_and_reported(progressive, tmp_path, capfd):
    whole = saved(cv2.resize(NOISE[..., :3], (96, 128)), "JPEG", progressive=progressive)
    cut = whole[: len(whole) * 3 // 4]
    for file in [cut] + [cut + b"\xff\xd9"] * (not progressive):
        with pytest.raises(DaliError, match="`lenient`"):
            decode(file)
        np.testing.assert_allclose(
            decode(file, lenient=True), pillow(cut + b"\xff\xd9").astype(int), atol=8 * progressive
        )
    (tmp_path / "cut\x1b.jpg").write_bytes(cut)
    capfd.readouterr()

    def define():
        file = fn.readers.file(files=[tmp_path / "cut\x1b.jpg"])[0]
        return fn.crop(fn.decoders.image(file, lenient=True), crop=[40, 30], crop_pos_x=0, crop_pos_y=1)

    np.testing.assert_array_equal(graph(define).run()[0].at(0), decode(cut, lenient=True)[-40:, :30])
    assert "cut\\u{1b}.jpg: " in capfd.readouterr().err
    assert decode(cut, lenient=True, reduce_to=40).shape == ((128, 96, 3) if progressive else (64, 48, 3))
    np.testing.assert_array_equal(decode(whole, lenient=True), decode(whole))


def files():
    return {name: file for name, (file, _) in (exact() | lossy()).items()}


def test_a_cut_file_is_an_error_or_the_whole_image():
    for name, file in files().items():
        for length in range(9, len(file), 1 + len(file) // 23):
            try:
                cut = decode(file[:length], "rgb" if "avif" in name else "any_data")
            except DaliError:
                continue
            assert np.array_equal(cut, decode(file, "rgb" if "avif" in name else "any_data")), (name, length)


def test_damage_gives_an_image_or_an_error():
    check_survives(lambda file: decode(file, "any_data" if file[4:8] != b"ftyp" else "rgb"), files(), 40)
    jpegs = {name: file for name, file in files().items() if file.startswith(b"\xff\xd8")}
    check_survives(lambda file: decode(file, lenient=True), jpegs | {"baseline": saved(SMOOTH, "JPEG")}, 60)


def test_a_search_tells_of_the_images_that_it_leaves_out(photos):
    (photos / "class0/new.AVIF").write_bytes(b"")
    with pytest.warns(match="`file_filters` leave out: 1"):
        graph(lambda: fn.readers.file(file_root=photos)[0]).build()
