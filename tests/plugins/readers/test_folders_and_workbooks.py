"""No row, column or pixel is dropped, added or blanked in silence."""

import re
import shutil
import struct
import zipfile
import zlib

import numpy as np
import openpyxl
import pandas as pd
import pytest
from PIL import ExifTags, Image

from fidex_core import DataError, FidexWarning, Inputs
from fidex_plugins.readers import _grid, parquet
from fidex_plugins.readers.images import read_images

ROWS = pd.DataFrame({"n": range(6), "x": np.arange(6) / 7})
MODEL = Inputs(names=["n", "x"], numeric=(0, 1))
PIXELS = np.random.default_rng(0).integers(0, 256, (4, 7, 3), dtype=np.uint8)


@pytest.mark.parametrize("shops", [["07", "a/b"], [True, False], ["x", None], [2**60 + 1, 3]])
@pytest.mark.parametrize("pattern", ["", "*/*.parquet"])
def test_names_of_folders_are_the_models_categories(read_as, tmp_path, shops, pattern):
    rows, folder = ROWS.assign(shop=shops * 3), tmp_path / "day=1" / "table"
    rows.to_parquet(folder, partition_cols=["shop"])
    found = read_as(folder / pattern, Inputs(count=3, names=list(rows), categories={2: shops})).X
    assert found.compute().sort_values("n").shop.tolist() == shops * 3


def test_a_workbook_takes_none_for_no_header_as_pandas_does(read_as, tmp_path):
    ROWS.to_excel(tmp_path / "rows.xlsx", index=False, header=False)
    assert len(read_as(tmp_path / "rows.xlsx", MODEL, reader_options={"header": "None"}).X) == 6


def test_a_parquet_folder_gives_its_parts_and_no_others(read_as, tmp_path, monkeypatch):
    monkeypatch.setattr(parquet, "_PARTITION_BYTES", 1)
    ROWS[:4].to_parquet(tmp_path / "9.parquet", row_group_size=2)
    ROWS[4:].to_parquet(tmp_path / "10_without_ending", index=False)
    for hidden in ("_temporary", ".trash"):
        (tmp_path / hidden).mkdir()
        shutil.copy(tmp_path / "9.parquet", tmp_path / hidden)
    for other in ("._0.parquet", "_SUCCESS", "notes.md"):
        (tmp_path / other).write_text("-")
    with pytest.warns(FidexWarning, match=r"Left out '[^']*notes\.md':"):
        found = read_as(tmp_path, MODEL).X
    assert found.npartitions == 3 and found.compute().reset_index(drop=True).equals(ROWS)


def test_a_part_that_differs_or_is_damaged_is_named(read_as, tmp_path):
    ROWS.to_parquet(tmp_path / "0.parquet")
    ROWS[["n"]].to_parquet(second := tmp_path / "1.parquet")
    with pytest.raises(DataError, match=r"1\.parquet differs.*'x'"):
        read_as(tmp_path, MODEL)
    content = (tmp_path / "0.parquet").read_bytes()
    second.write_bytes(content[:4] + bytes(60) + content[64:])
    with pytest.raises(DataError, match=r"1\.parquet is damaged"):
        read_as(tmp_path, MODEL).X.compute()


def workbook(path, sheets, merged=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        page = book.create_sheet(title)
        for row in rows:
            page.append(row)
    for area in merged:
        page.merge_cells(area)
    book.save(path)
    return path


def test_merged_cells_hold_the_value_that_they_show(read_as, tmp_path):
    rows = [["A title"], ["n", "x"], [1, 0.5], [None, 1.5], [2, None]]
    path = workbook(tmp_path / "a.xlsx", {"s": rows}, ["A1:B1", "A3:A4"])
    with pytest.warns(FidexWarning, match="header is in line 2|merged cells 'A3:A4' is"):
        found = read_as(path, MODEL).X
    assert found.equals(pd.DataFrame({"n": [1, 1, 2], "x": [0.5, 1.5, np.nan]}))


def test_the_sheet_that_is_read(read_as, tmp_path):
    sheets = {"empty": [], "1.1": [[None, "n", "x"], [0, 1, 1]], "1.10": [["n", "x"], [2, 2]]}
    with (
        zipfile.ZipFile(workbook(tmp_path / "a.xlsx", sheets)) as whole,
        zipfile.ZipFile(path := tmp_path / "b.xlsx", "w") as understated,
    ):
        for name in whole.namelist():
            understated.writestr(name, re.sub(rb'ref="\w+:\w+"', b'ref="A1"', whole.read(name)))
    with pytest.warns(FidexWarning, match="the first is read"):
        assert read_as(path, MODEL).X.n.tolist() == [1]
    assert read_as(path, MODEL, reader_options={"sheet": "1.10"}).X.n.tolist() == [2]


def test_workbooks_that_are_refused(read_as, tmp_path, monkeypatch):
    path = workbook(tmp_path / "a.xlsx", {"s": [["n", "x"], [1, "=A2"]]})
    with pytest.raises(DataError, match="'B2' have no results"):
        read_as(path, MODEL)
    monkeypatch.setattr(_grid, "MAX_TEXT_BYTES", path.stat().st_size)
    with pytest.raises(DataError, match="over the limit"):
        read_as(path, MODEL)


@pytest.mark.parametrize("name", ["a.tif", "a.png"])
def test_a_sideways_image_is_turned_upright(tmp_path, name):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 8
    Image.fromarray(PIXELS).save(tmp_path / name, exif=exif)
    assert np.array_equal(read_images(tmp_path).X[0], np.rot90(PIXELS))


def test_what_is_changed_or_left_out_of_images_is_told(tmp_path):
    image = Image.fromarray(PIXELS)
    image.save(tmp_path / "0.png", exif=b"Exif\0\0damaged!")
    image.save(tmp_path / "1.tif", save_all=True, append_images=[image])
    image.save(tmp_path / "2.ppm")
    Image.new("RGBA", image.size).save(tmp_path / "3.png")
    (tmp_path / "4.heic").write_text("-")
    with pytest.warns(FidexWarning) as told:
        images = read_images(tmp_path).X
    assert (images[:3] == PIXELS).all() and (images[3:] == 255).all() and len(images) == 4
    named = [re.search(r"\d\.\w+(?=')", str(each.message))[0] for each in told]
    assert sorted(named) == ["0.png", "1.tif", "3.png", "4.heic"]


def test_colours_of_16_bits_are_refused(tmp_path):
    header = struct.pack(">4sIIBBBBB", b"IHDR", 1, 1, 16, 2, 0, 0, 0)
    content = b"\x89PNG\r\n\x1a\n"
    for chunk in (header, b"IDAT" + zlib.compress(bytes(7)), b"IEND"):
        content += struct.pack(f">I{len(chunk)}sI", len(chunk) - 4, chunk, zlib.crc32(chunk))
    (tmp_path / "a.png").write_bytes(content)
    (tmp_path / "a.ppm").write_bytes(b"P6 1 1 1023\n" + bytes(6))
    for name in ("a.png", "a.ppm"):
        with pytest.raises(DataError, match="more than 8 bits"):
            read_images(tmp_path / name)


def test_linked_folders_are_read_once_and_gray_stays_gray(read_as, tmp_path):
    gray = Image.fromarray(PIXELS[..., 0])
    for folder, mode in ("all/cat", "L"), ("elsewhere", "RGB"):
        (tmp_path / folder).mkdir(parents=True)
        gray.convert(mode).save(tmp_path / folder / "a.png")
    (tmp_path / "all/dog").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "all/cat/up").symlink_to(tmp_path / "all")
    found = read_as(tmp_path / "all", Inputs())
    assert found.y.tolist() == ["cat", "dog"] and np.array_equal(found.X, [gray, gray])
    Image.fromarray(PIXELS).save(tmp_path / "all/cat/b.png")
    with pytest.raises(DataError, match=r"b\.png is in colour"):
        read_as(tmp_path / "all", Inputs(count=28))
