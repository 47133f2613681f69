"""Pictures as inputs of `tenon run`, compared with what Pillow makes of them."""

import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.graphs import make_model, node
from support.programs import cli, cli_error, write

ORIENTATION_TAG = 0x0112


@pytest.fixture
def picture():
    """Smooth enough for JPEG, and unlike each of its own mirror images."""
    y, x = np.mgrid[:24, :40]
    return Image.fromarray(np.dstack([x * 6, y * 10, 250 - x * 3 - y * 4]).astype(np.uint8))


def call(path, shape, *flags, dtype=np.float32):
    like = {"x": np.zeros((), dtype)}
    model = make_model([node("Identity", "x")], like, shapes={"x": shape})
    model_path = write(path.parent / "echo.onnx", model)
    return ["run", model_path, "--input", path, "--output", path.parent, *flags]


def load(path, shape, *flags, dtype=np.float32):
    cli(*call(path, shape, *flags, dtype=dtype))
    return np.load(path.parent / "output_0.npy")


def load_pixels(path, shape=(None, None, 3), *flags):
    return load(path, shape, "--scale", 1, *flags)


def save(image, path, **options):
    image.save(path, **options)
    return path


def test_layout_follows_the_input(picture, tmp_path):
    path = save(picture, tmp_path / "été 1.PNG")
    pixels = np.asarray(picture)
    planes = pixels.transpose(2, 0, 1)
    np.testing.assert_allclose(load(path, ["n", 3, 24, 40]), planes[None] / 255, rtol=1e-6)
    np.testing.assert_allclose(load(path, None), planes[None] / 255, rtol=1e-6)
    np.testing.assert_array_equal(load(path, [1, 24, 40, 3], dtype=np.uint8), pixels[None])
    np.testing.assert_array_equal(load_pixels(path, [None] * 3, "--layout", "nhwc"), pixels)
    assert load(path, [1, 3, None, None], "--shape", "x=1x3x5x7").shape == (1, 3, 5, 7)


def test_normalisation_is_per_channel_after_the_swap(picture, tmp_path):
    flags = ["--bgr", "--scale", "0.5", "--mean", "1,-2,3", "--std", "4"]
    actual = load(save(picture, tmp_path / "p.png"), [24, 40, 3], *flags)
    np.testing.assert_allclose(actual, (np.asarray(picture)[..., ::-1] * 0.5 - [1, -2, 3]) / 4)


@pytest.mark.parametrize("mode", ["L", "LA", "P", "RGBA", "1"])
def test_any_kind_of_png_becomes_rgb(mode, picture, tmp_path):
    stored = picture.convert(mode)
    actual = load_pixels(save(stored, tmp_path / "p.png"))
    np.testing.assert_array_equal(actual, np.asarray(stored.convert("RGB")))


def test_colour_becomes_grey(picture, tmp_path):
    actual = load_pixels(save(picture, tmp_path / "p.png"), [24, 40])
    np.testing.assert_allclose(actual, np.asarray(picture.convert("L")), atol=2)


def test_sixteen_bits_are_kept(rng, tmp_path):
    samples = rng.integers(0, 65536, (5, 7), np.uint16)
    actual = load(save(Image.fromarray(samples), tmp_path / "p.png"), [1, 1, 5, 7])
    np.testing.assert_allclose(actual[0, 0], samples / 65535, rtol=1e-6)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize(("name", "endian"), [("p.jpg", ">"), ("p.JPEG", "<"), ("p.png", ">")])
def test_exif_orientation_is_applied(orientation, name, endian, picture, tmp_path):
    exif = Image.Exif()
    exif.endian = endian
    exif[ORIENTATION_TAG] = orientation
    path = save(picture, tmp_path / name, exif=exif, quality=95, subsampling=0)
    with Image.open(path) as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored))
    np.testing.assert_allclose(load_pixels(path), expected, atol=3)


def turned_exif() -> bytes:
    exif = Image.Exif()
    exif[ORIENTATION_TAG] = 6
    return exif.tobytes()


def assert_turned_as_by_pillow(path):
    with Image.open(path) as stored:
        expected = np.asarray(ImageOps.exif_transpose(stored))
    assert expected.shape == (40, 24, 3)
    np.testing.assert_allclose(load_pixels(path), expected, atol=3)


@pytest.mark.parametrize("padding", [b"\xff", b"\xff\xff\xff", b"\0\0"])
def test_exif_is_found_after_padding(padding, picture, tmp_path):
    path = save(picture, tmp_path / "p.jpg", exif=turned_exif(), quality=95, subsampling=0)
    path.write_bytes(path.read_bytes().replace(b"\xff\xe1", padding + b"\xff\xe1", 1))
    assert_turned_as_by_pillow(path)


def test_a_png_may_keep_the_label_of_exif(picture, tmp_path):
    path = save(picture, tmp_path / "p.png")
    file, named = path.read_bytes(), b"eXIf" + turned_exif()
    chunk = struct.pack(">I", len(named) - 4) + named + struct.pack(">I", zlib.crc32(named))
    assert_turned_as_by_pillow(write(path, file[:33] + chunk + file[33:]))


@pytest.mark.parametrize("options", [{"progressive": True}, {"restart_marker_rows": 1}])
def test_a_jpeg_of_several_scans_or_intervals(options, picture, tmp_path):
    options = options | {"exif": turned_exif(), "quality": 95, "subsampling": 0}
    assert_turned_as_by_pillow(save(picture, tmp_path / "p.jpg", **options))


@pytest.mark.parametrize(("width", "height"), [(13, 9), (64, 50)])
def test_resizing_is_bilinear_and_averages(width, height, rng, tmp_path):
    noise = Image.fromarray(rng.integers(0, 256, (24, 40, 3), np.uint8))
    actual = load_pixels(save(noise, tmp_path / "p.png"), [height, width, 3])
    expected = np.asarray(noise.resize((width, height), Image.Resampling.BILINEAR))
    # The two treat the picture's edge differently.
    np.testing.assert_allclose(actual[1:-1, 1:-1], expected[1:-1, 1:-1], atol=1.5)


def test_a_crop_takes_the_centre(picture, tmp_path):
    actual = load_pixels(save(picture, tmp_path / "p.png"), [12, 12, 3], "--crop", "0.5")
    np.testing.assert_allclose(actual, np.asarray(picture)[6:18, 14:26], atol=0.01)


@pytest.mark.parametrize("name", ["p.png", "p.jpg"])
def test_a_truncated_picture_is_refused(name, picture, tmp_path):
    path = save(picture, tmp_path / name)
    path.write_bytes(path.read_bytes()[:-40])
    message = cli_error(*call(path, [24, 40, 3]))
    assert name in message and "cannot decode" in message


def test_a_colour_past_the_palette_is_black_as_in_pillow(tmp_path):
    indices = Image.frombytes("P", (16, 16), bytes(range(256)))
    indices.putpalette([200, 100, 50] * 20)
    path = save(indices, tmp_path / "p.png")
    expected = np.asarray(Image.open(path).convert("RGB"))
    assert not expected[-1].any()
    np.testing.assert_allclose(load_pixels(path, [16, 16, 3]), expected, atol=0.01)


def test_a_png_with_a_changed_bit_is_refused(picture, tmp_path):
    path = save(picture, tmp_path / "p.png", compress_level=0)
    file = bytearray(path.read_bytes())
    file[file.index(b"IDAT") + 20] ^= 0x80
    assert "IDAT chunk has a wrong checksum" in cli_error(*call(write(path, file), [24, 40, 3]))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda file: file[: file.index(b"\xff\xda")] + b"\xff\xd9", "no pixels"),
        # These two turn the tables into comments.
        (lambda file: file.replace(b"\xff\xdb", b"\xff\xfe"), "no quantisation table"),
        (lambda file: file.replace(b"\xff\xc4", b"\xff\xfe"), "no Huffman table"),
        (lambda file: file.replace(b"\0\0\x01\x7d", b"\0\0\xff\xff"), "Huffman table is damaged"),
    ],
)
def test_a_jpeg_that_lacks_a_part_is_refused(damage, cause, picture, tmp_path):
    path = save(picture, tmp_path / "p.jpg")
    assert cause in cli_error(*call(write(path, damage(path.read_bytes())), [24, 40, 3]))


def test_a_picture_must_suit_the_input_and_the_flags(picture, tmp_path):
    path = save(picture, tmp_path / "p.png")
    assert "1x16x8x8" in cli_error(*call(path, [1, 16, 8, 8]))
    for flags in (["--mean", "1,2"], ["--std", "0"], ["--crop", "2"], ["--layout", "round"]):
        assert flags[0] in cli_error(*call(path, [24, 40, 3], *flags), status=2)
