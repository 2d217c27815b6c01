"""Text files as people save them give the clean file's rows, or a message with the way out."""

import gzip
import io
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest

from fidex_core import DataError, FidexWarning, Inputs, Table
from fidex_core.cli._reading import read
from fidex_plugins.readers import _grid

CLEAN = """age,income,city,code,member,class
41,1234.5,New York,007,True,yes
30,22000.25,NA,012,False,no
55,,None,120,True,no
23,0.75,Zürich,007,False,yes
"""
ROWS = pd.DataFrame(
    {
        "age": [41, 30, 55, 23],
        "income": [1234.5, 22000.25, np.nan, 0.75],
        "city": ["New York", "NA", "None", "Zürich"],
        "code": ["007", "012", "120", "007"],
        "member": [True, False, True, False],
    }
)
MODEL = Inputs(
    names=list(ROWS),
    numeric=(0, 1),
    categories={2: list(ROWS.city), 3: ["007", "012", "120"], 4: [False, True]},
)
HEADER, BODY = CLEAN.split("\n", 1)
SEMICOLONS = CLEAN.replace(",", ";")
SILENT_MODEL = Inputs(names=["a"])


@pytest.fixture
def load(tmp_path, read_as):
    def load(content, inputs=MODEL, name="rows.csv", **flags):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_as(path, inputs, **flags)

    return load


@pytest.fixture
def column(load):
    def column(cells, inputs=SILENT_MODEL, **flags):
        return load("a\tb\n" + "".join(f"{cell}\t1\n" for cell in cells), inputs, **flags).X["a"]

    return column


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


def zipped(*names):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as archive:
        for name in names:
            archive.writestr(name, CLEAN)
    return content.getvalue()


def workbook():
    content = io.BytesIO()
    ROWS.assign(**{"class": ["yes", "no", "no", "yes"]}).to_excel(content, index=False)
    return content.getvalue()


SAME = {
    "clean": (CLEAN, {}),
    "gzipped": (gzip.compress(CLEAN.encode()), {"name": "ROWS.CSV.GZ"}),
    "zipped": (zipped("rows.csv"), {"name": "rows.zip"}),
    "a workbook": (workbook(), {"name": "rows.xlsx"}),
    "tabs": (CLEAN.replace(",", "\t"), {"name": "rows.tsv"}),
    "semicolons": (SEMICOLONS, {}),
    "another separator": (CLEAN.replace(",", ":"), {"separator": ":"}),
    "a separator of two bytes": (CLEAN.replace(",", "§"), {"separator": "§"}),
    "decimal commas": (SEMICOLONS.replace(".", ","), {}),
    "single quotes": (CLEAN.replace("NA", "'NA'"), {"quote": "'"}),
    "old line ends": (CLEAN.replace("\n", "\r").rstrip(), {}),
    "mixed line ends": (CLEAN.replace("yes\n", "yes\r").replace("no\n", "no\r\n"), {}),
    "padded numbers": (CLEAN.replace("41,1234.5", " +41 ,1.2345E+3 "), {}),
    "thousands": (CLEAN.replace("22000.25", '"22,000.25"'), {"thousands": ","}),
    "byte-order mark": ("\ufeff" + CLEAN, {}),
    "byte-order mark and quotes": ("\ufeff" + CLEAN.replace("age", '"age"'), {}),
    "windows": (CLEAN.replace("\n", "\r\n").encode("cp1252"), {"encoding": "cp1252"}),
    "utf-16": (CLEAN.encode("utf-16"), {"encoding": "utf-16"}),
    "empty rows": ("\n" + CLEAN.replace("no\n", "no\n\n  \n"), {}),
    "header case": (HEADER.upper().replace(",", " ,") + "\n" + BODY, {}),
    "title": ("Customers, 2024\n\n" + CLEAN, {"skip_rows": 1}),
    "spaces": (CLEAN.replace(",", ", ").replace("NA", '"NA"'), {}),
    "padded cell": (CLEAN.replace("New York", " New\u00a0York "), {}),
    "separate accent": (CLEAN.replace("ü", "u\u0308"), {}),
    "boolean case": (CLEAN.replace("True", "TRUE"), {}),
    "column order": (each_line(lambda line: ",".join(line.split(",")[::-1])), {}),
    "separator at the end": (each_line(lambda line: line + ","), {}),
    "index column": (each_line(lambda line: ("," if line == HEADER else "9,") + line), {}),
    "gap spelt out": (CLEAN.replace("55,,", "55,N/A,"), {}),
    "own gap": (CLEAN.replace("55,,", "55,?,"), {"missing": ["?"]}),
}


@pytest.mark.parametrize(("content", "flags"), SAME.values(), ids=SAME)
def test_same_as_the_clean_file(load, content, flags):
    rows = load(content, target="class", **flags)
    pd.testing.assert_frame_equal(rows.X, ROWS)
    assert list(rows.y) == ["yes", "no", "no", "yes"]


REFUSED = {
    "commas or thousands": (f'{HEADER}\n41,"1,234",NA,007,True,no', "--decimal ',', or --decimal"),
    "points among commas": (SEMICOLONS.replace(".", ",").replace("55", "5.5"), "'5.5' in line 4"),
    "hexadecimal": (CLEAN.replace("55", "0x37"), "'0x37' in line 4"),
    "zero byte": (CLEAN.replace("55", "5\x005"), "Line 4 holds a zero byte"),
    "text after a quote": (CLEAN.replace("NA", '"N"A'), "line 3, a quote"),
    "open quote at a line's end": (CLEAN.replace("False,no", 'False,"no'), "line 3, a quote"),
    "below a cell of two lines": (
        CLEAN.replace("New York", '"New\n\nYork"').replace("55", "x"),
        "'x' in line 6",
    ),
    "thousands": (CLEAN.replace("22000.25", '"22,000.25"'), "line 3.*--thousands ','"),
    "points or thousands": (f"{HEADER}\n41,1.234,NA,007,True,no".replace(",", ";"), "--decimal"),
    "cp1252": (CLEAN.encode("cp1252"), "--encoding"),
    "utf-16": (CLEAN.encode("utf-16"), "--encoding"),
    "no header": (BODY, "--no-header"),
    "lost column": (CLEAN.replace("income", "pay"), "needs the column 'income'"),
    "name twice": (CLEAN.replace("class", "age"), "'age' 2 times"),
    "long line": ("\n" + CLEAN.replace("NA", "N,A"), "6 fields in line 4, saw 7"),
    "short line": ("\n" + CLEAN.replace("NA,", ""), "6 fields in line 4, saw 5"),
    "open quote": (CLEAN.replace("NA", '"NA'), "quote is not closed"),
    "units": (f"{HEADER}\nyears,EUR,,,,\n{BODY}", "'years' in line 2"),
    "dirty cell": (CLEAN.replace("55", "?"), r"'\?' in line 4.*--missing '\?'"),
    "infinity": (CLEAN.replace("55", "-inf"), "finite numbers.*line 4"),
    "header alone": (HEADER, "no rows"),
    "empty": ("", "empty"),
    "blank": ("\n,,\n", "No table"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusal_names_the_file_and_the_cause(load, content, message):
    with pytest.raises(DataError, match=rf"rows\.csv: .*{message}"):
        load(content)


def test_damaged_and_foreign_files(load):
    with pytest.raises(DataError, match="damaged"):
        load(gzip.compress(CLEAN.encode())[:-12], name="rows.csv.gz")
    with pytest.raises(DataError, match="Save the rows as CSV"):
        load(b"PK", name="rows.xls")


def test_a_small_compressed_file_takes_little_memory(load):
    tracemalloc.start()
    load(gzip.compress(CLEAN.encode()), name="rows.csv.gz")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < _grid.MAX_TEXT_BYTES / 4


@pytest.mark.parametrize("name", ["rows.csv", "rows.csv.gz"])
def test_size_limit_counts_the_unzipped_text(load, monkeypatch, name):
    text = (CLEAN + BODY * 50).encode()
    content = gzip.compress(text) if name.endswith("gz") else text
    monkeypatch.setattr(_grid, "MAX_TEXT_BYTES", len(text))
    assert len(load(content, name=name).X) == 204
    monkeypatch.setattr(_grid, "MAX_TEXT_BYTES", len(text) - 1)
    with pytest.raises(DataError, match="over the limit"):
        load(content, name=name)


def test_two_stray_quotes_swallow_no_rows_in_silence(load):
    content = CLEAN.replace("True,yes", 'True,"yes').replace("False,no", 'False,no"')
    for separator in ",\t":
        with pytest.raises(DataError, match=r"line 2 makes one cell run to line 3.*--quote none"):
            load(content.replace(",", separator))
    assert len(load(content, quote='"').X) == 3
    with pytest.warns(FidexWarning, match="quote in line 2"):
        assert len(load('a,b\n"Dear Sir, hello\nagain",1\n', SILENT_MODEL).X) == 1
    assert len(load(content, quote="none").X) == 4


def test_long_cells_and_quotes_inside_plain_ones(column):
    cells = ["x" * 2**22, '5" nail']
    assert column(cells[:1]).tolist() == cells[:1] and column(cells).tolist() == cells
    pages = ["x", "a\nb" * 2**19, "x", "a\nb" * 2**17]
    assert column(f'"{page}"' for page in pages).tolist() == pages


def test_quoted_cells_come_back_as_they_were_written(load):
    rng = np.random.default_rng(0)
    notes = ["x" + "".join(rng.choice(list('é,;" \n'), 6)) + "x" for _ in range(300)]
    frame = pd.DataFrame({"n": range(300), "note": notes, "a": 1, "b": 2, "c": 3, "d": 4, "e": 5})
    model = Inputs(names=["note", "n"], text={0: {}})
    assert load(frame.to_csv(index=False), model).X.equals(frame[["note", "n"]])


@pytest.mark.parametrize("content", ["Customers, 2024\n\n" + CLEAN, "sep=;\n\n" + SEMICOLONS])
def test_the_models_names_find_the_header_below_a_title(load, content):
    with pytest.warns(FidexWarning, match="header is in line 3"):
        pd.testing.assert_frame_equal(load(content).X, ROWS)


def test_joined_files_lose_their_second_header(load):
    with pytest.warns(FidexWarning, match="again in line 6"):
        assert len(load(CLEAN + CLEAN).X) == 8


def test_headerless_file_goes_by_position(load):
    rows = load(BODY, header=False, target="-1")
    pd.testing.assert_frame_equal(rows.X.set_axis(list(ROWS), axis=1), ROWS)
    with pytest.raises(DataError, match=r"takes 5 features, but the file gives 6.*--target"):
        load(BODY, header=False)


def test_a_feature_cannot_be_the_target(load):
    with pytest.raises(DataError, match="takes 'age' as a feature"):
        load(CLEAN, target="age")


def test_names_keep_the_users_spelling_where_a_library_rewrote_them(load):
    model = Inputs(names=["home_town"], spelling=lambda name: name.replace(" ", "_"))
    assert list(load("home town\nRome\n", model).X) == ["home town"]
    assert list(load("Home Town \nRome\n", model).X) == ["home_town"]


class TestModelWithoutNames:
    model = Inputs(count=2, numeric=(0, 1))

    @pytest.mark.parametrize(
        ("content", "flags"),
        [
            ("a;b\n1;2\n", {}),
            ("0,1\n1,2\n", {}),
            (",a,b\n7,1,2\n", {}),
            ("id,a,y,b\n7,1,no,2\n", {"target": "y", "ignore": ["id"]}),
            ("2023,2024\n1,2\n", {"header": True}),
            ("title\na,b\n1,2\n", {"skip_rows": 1}),
        ],
    )
    def test_reads_in_order_and_says_so(self, load, content, flags):
        with pytest.warns(FidexWarning, match="no column names|an index"):
            assert load(content, self.model, **flags).X.to_numpy().tolist() == [[1, 2]]

    @pytest.mark.parametrize(
        ("content", "message"),
        [
            ("5,6\n1,2\n", "--no-header"),
            ("a,b,class\n1,2,no\n", "a, b, class.*--target"),
            ("title\na,b\n1,2\n", "--skip-rows"),
            ("title,\na,b\n1,2\n", "--skip-rows"),
        ],
    )
    def test_refuses(self, load, content, message):
        with pytest.raises(DataError, match=message):
            load(content, self.model)

    def test_a_title_hides_the_target(self, load):
        with pytest.raises(DataError, match=r"no column 'y'.*--skip-rows"):
            load("title,,\na,b,y\n1,2,no\n", self.model, target="y")


def test_floats_and_big_integers_are_exact(column):
    rng = np.random.default_rng(0)
    numbers = rng.standard_normal(2000) * 10.0 ** rng.integers(-300, 300, 2000)
    assert column(map(repr, numbers.tolist())).tolist() == numbers.tolist()
    commas = [repr(number).replace(".", ",") for number in numbers.tolist()]
    assert column(commas, decimal=",").tolist() == numbers.tolist()
    assert column([2**53 + 1]).tolist() == [2**53 + 1]


def test_a_date_format_leaves_other_columns_alone(column):
    assert column(["12", "7"], date_format="%Y%m%d").tolist() == [12, 7]


def test_a_wrong_convention_is_not_applied(column):
    numeric = Inputs(names=["a"], numeric=(0,))
    for cell, flags in [
        ("1,5", {"thousands": ",", "decimal": "."}),
        ("1.5", {"decimal": ","}),
        ("1_0", {}),
    ]:
        with pytest.raises(DataError, match="should hold numbers"):
            column([cell], numeric, **flags)


@pytest.mark.parametrize(
    ("known", "cells", "values"),
    [
        ([7, 12], ["007", "12.0"], [7, 12]),
        (["7", "007"], ["007", "7"], ["007", "7"]),
        ([" a", "a"], [" a", "a"], [" a", "a"]),
        ([" a", " b"], ["a", " b"], [" a", " b"]),
        (["true", "false"], ["TRUE", "false"], ["true", "false"]),
        ([False, True], ["1", "false"], [True, False]),
        (["a", None], ["a", ""], ["a", None]),
        (["a", ""], ["a", ""], ["a", ""]),
    ],
)
def test_categories_take_the_models_type(column, known, cells, values):
    found = column(cells, Inputs(names=["a"], categories={0: known})).tolist()
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


def test_unknown_categories_stay_and_are_reported(column):
    model = Inputs(names=["a"], categories={0: ["Rome", np.nan]})
    with pytest.warns(FidexWarning, match="does not know.*--missing '\\?'"):
        assert column(["Rome", "?"], model).tolist() == ["Rome", "?"]
    with pytest.warns(FidexWarning, match="no category 'None'.*missing value, as pandas does"):
        assert column(["Rome", "None"], model).isna().tolist() == [False, True]
    assert column(["Rome", "None"], model, missing=["None"]).isna().tolist() == [False, True]
    with pytest.warns(FidexWarning, match="'ROME' as 'Rome'"):
        assert column(["ROME"], model).tolist() == ["Rome"]
    assert column(["ROME"], model, column_types={"a": "text"}).tolist() == ["ROME"]


def test_rows_of_empty_cells_are_counted(load):
    with pytest.warns(FidexWarning, match="Left out 2 rows of nothing but empty cells"):
        pd.testing.assert_frame_equal(load(CLEAN + ",,,,,\n" * 2, target="class").X, ROWS)


def test_an_empty_column_of_text_is_not_one_of_floats(column):
    assert column([""], Inputs(names=["a"], categories={0: ["Rome"]})).dtype == object


def test_cells_decide_where_the_model_is_silent(column):
    with pytest.warns(FidexWarning, match="pass --missing 'NA'"):
        assert column(["NA", "None", "EU"]).tolist() == ["NA", "None", "EU"]
    assert column(["1", "NA"]).isna().tolist() == [False, True]
    assert column(["TRUE", "false"]).tolist() == [True, False]
    assert column(["1", "2"], column_types={"a": "category"}).dtype == "category"
    with pytest.warns(FidexWarning, match="code '007'"):
        assert column(["007", "12"]).tolist() == ["007", "12"]
    assert column(["007"], column_types={"a": "number"}).tolist() == [7]
    with pytest.warns(FidexWarning, match="only because of 'kg' in line 2"):
        column(["kg", "1", "2"])
    with pytest.raises(DataError, match="--decimal ','"):
        column(["1,5", "2"])


@pytest.mark.parametrize(
    ("cells", "flags"),
    [
        (["2024-05-02", "2024-01-31"], {}),
        (["2024/05/02", "2024/01/31"], {}),
        (["02/05/2024", "31/01/2024"], {}),
        (["5/2/2024", "1/31/2024"], {}),
        (["02.05.2024 00:00", "31.01.2024 00:00"], {}),
        (["2 May 2024", "31 Jan 2024"], {}),
        (["May 2, 2024", "January 31, 2024"], {}),
        (["5/2/24", "1/31/24"], {"date_format": "%m/%d/%y"}),
        (["20240502", "20240131"], {"date_format": "%Y%m%d"}),
    ],
)
def test_date_spellings(column, cells, flags):
    dates = column([*cells, "", f" {cells[0]}"], **flags).tolist()
    may = pd.Timestamp("2024-05-02")
    assert dates == [may, pd.Timestamp("2024-01-31"), pd.NaT, may]


@pytest.mark.parametrize(
    "cells",
    [
        ["01/02/2024", "03/04/2024"],
        ["1/31/24"],
        ["31/01/2024", "01/31/2024"],
        ["2024-01-31", "2024-02-01", "soon"],
        ["2024-02-30"],
    ],
)
def test_doubtful_dates_are_refused(column, cells):
    with pytest.raises(DataError, match="--date-format"):
        column(cells)
    assert column(cells, column_types={"a": "text"}).tolist() == cells


def test_a_spreadsheets_day_counts_do_not_pass_for_amounts_in_silence(load):
    content, names = "start_date,pay\n45292,45292\n45300,45300\n", ["start_date", "pay"]
    with pytest.warns(FidexWarning, match="'start_date'.*dates.*'start_date=number'") as told:
        load(content, Inputs(names=names))
    assert len(told) == 1
    load(content, Inputs(names=names), column_types={"start_date": "number"})
    load(content, Inputs(names=names, numeric=(0,)))
    for gap in ("", "nan", "NA"):
        load(f"start_date,pay\n{gap},1\n{gap},2\n", Inputs(names=names))


def test_time_zones(column):
    assert column(["2024-01-31T09:00:00+01:00"]).dt.hour.tolist() == [9]
    assert column(["2024-01-31 09:00+01:00", "2024-07-31 09:00+02:00"]).dt.hour.tolist() == [8, 7]


def test_a_further_file_takes_the_first_files_types(tmp_path):
    first = Table.from_data(pd.DataFrame({"a": ["x", "1"], "b": [1.0, 2.0]}))
    path = tmp_path / "more.csv"
    path.write_text("b,a\n007,1\n")
    rows = read(path, {"target": "class"}, Inputs(count=2), first.schema, is_further_file=True)
    assert rows.X.to_dict("list") == {"a": ["1"], "b": [7]}
    assert rows.y is None


def test_a_zip_of_several_tables_is_refused(load):
    with pytest.raises(DataError, match=r"holds 'train\.csv', 'test\.csv'"):
        load(zipped("train.csv", "test.csv"), name="rows.zip")
