"""Files as users save them give the clean file's result."""

import cv2
import numpy as np
import pytest
from PIL import Image

from edge_ad import FrameError, read_image

UNDO_ORIENTATION = {2: "FLIP_LEFT_RIGHT", 3: "ROTATE_180", 6: "ROTATE_90", 8: "ROTATE_270"}


@pytest.fixture
def frame(bad_frames):
    return bad_frames["stain"]


@pytest.fixture
def same_result(inspector):
    return lambda path, clean: inspector.inspect(read_image(path)).score == inspector.inspect(clean).score


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "L", "LA", "P"])
@pytest.mark.parametrize("name", ["a.png", "B.PNG", "c.bmp", "部品 №1.TIF", "e.tiff", "f.webp"])
def test_lossless_forms(tmp_path, frame, same_result, mode, name):
    picture = Image.fromarray(frame[..., ::-1]).convert("L" if (mode, name) == ("LA", "c.bmp") else mode)
    picture.save(tmp_path / name, lossless=True)
    assert same_result(tmp_path / name, np.array(picture.convert("RGB"))[..., ::-1])


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize("factor", [256, 257])
def test_16_bits_are_full_range_for_an_8_bit_model(write_image, frame, same_result, name, factor):
    for clean in (frame, frame[..., 1], cv2.cvtColor(frame, cv2.COLOR_BGR2BGRA)):
        assert same_result(write_image(name, clean.astype(np.uint16) * factor), clean)


@pytest.mark.parametrize("orientation", UNDO_ORIENTATION)
@pytest.mark.parametrize("name", ["a.jpg", "a.png", "a.tif", "a.webp"])
def test_exif_rotation(tmp_path, frame, orientation, name):
    if name == "a.webp" and cv2.getVersionMajor() < 5:
        pytest.skip("older OpenCV ignores a WebP's EXIF data")
    upright = frame[:320]
    exif = Image.Exif()
    exif[0x0112] = orientation
    stored = Image.fromarray(upright[..., ::-1]).transpose(Image.Transpose[UNDO_ORIENTATION[orientation]])
    stored.save(tmp_path / name, exif=exif, lossless=True, **({"quality": 100} if name == "a.jpg" else {}))
    assert np.abs(read_image(tmp_path / name).astype(int) - upright).mean() < 2


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.tif", "a.webp"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.98])
def test_a_cut_off_file_is_an_error(write_image, frame, name, share):
    path = write_image(name, frame)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(FrameError, match="cut off" if share else "empty"):
        read_image(path)


def test_a_float_file_or_a_missing_one_is_an_error(write_image, frame, tmp_path):
    with pytest.raises(FrameError, match="float32"):
        read_image(write_image("a.tif", frame[..., 0].astype(np.float32)))
    with pytest.raises(FrameError, match="No such file"):
        read_image(tmp_path / "none.png")


@pytest.mark.skipif((cv2.getVersionMajor(), cv2.getVersionMinor()) < (4, 11), reason="needs OpenCV 4.11")
def test_a_stack_of_frames_is_an_error_but_a_thumbnail_is_not(tmp_path, frame):
    picture = Image.fromarray(frame[..., ::-1])
    picture.save(tmp_path / "thumbnail.tif", save_all=True, append_images=[picture.reduce(4)])
    np.testing.assert_array_equal(read_image(tmp_path / "thumbnail.tif"), frame)
    picture.save(tmp_path / "stack.tif", save_all=True, append_images=[picture.rotate(90)])
    with pytest.raises(FrameError, match="several frames"):
        read_image(tmp_path / "stack.tif")


@pytest.mark.parametrize("options", [{}, {"progressive": True}, {"restart_marker_rows": 1}, {"exif": b"Exif\0\0II*\0"}])
@pytest.mark.parametrize("quirk", [b"", b"stray"])
@pytest.mark.filterwarnings("ignore:.*EXIF")
def test_a_jpeg_that_lost_its_tail_is_an_error_and_one_with_quirks_is_not(tmp_path, frame, options, quirk):
    Image.fromarray(frame[..., ::-1]).save(path := tmp_path / "a.jpg", **options)
    clean, whole = cv2.imread(str(path)), path.read_bytes().replace(b"\xff\xdb", quirk + b"\xff\xdb", 1)
    for content in (whole, whole + b"a maker's trailer", whole[:-2] + bytes(20) + whole[-2:]):
        path.write_bytes(content)
        np.testing.assert_array_equal(read_image(path), clean)
    for share in np.random.default_rng(0).uniform(0.2, 0.99, 12):
        path.write_bytes(whole[: int(share * len(whole))] + whole[-2:])
        with pytest.raises(FrameError, match="cut off"):
            read_image(path)


@pytest.mark.parametrize("compression", ["tiff_lzw", "tiff_adobe_deflate", "packbits", "zstd"])
def test_a_compressed_tiff_is_read_whole_or_not_at_all(tmp_path, frame, compression):
    Image.fromarray(frame[..., ::-1]).save(path := tmp_path / "a.tif", compression=compression)
    np.testing.assert_array_equal(read_image(path), frame)
    assert read_image(path).flags.writeable
    path.write_bytes(path.read_bytes()[:60_000] + bytes(70_000) + path.read_bytes()[130_000:])
    with pytest.raises(FrameError, match="TIFF"):
        read_image(path)


@pytest.mark.parametrize("number", [34712, 50002])
def test_a_compression_that_cannot_be_read_is_named(tmp_path, frame, number):
    Image.fromarray(frame).save(path := tmp_path / "a.tif", compression="tiff_lzw")
    tag = b"\x03\x01\x03\0\x01\0\0\0"
    path.write_bytes(path.read_bytes().replace(tag + b"\x05\0", tag + number.to_bytes(2, "little")))
    with pytest.raises(FrameError, match=f"compression, number {number}; save it with LZW"):
        read_image(path)
