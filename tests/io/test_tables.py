"""Tables as people save them."""

import datetime
import gzip
import zipfile

import numpy as np
import polars as pl
import pytest

import hmmlab as hl
from hmmlab.io.sources import DataWarning

pytestmark = pytest.mark.filterwarnings("error::UserWarning")

HEADER = "day,weather,temp\n"
BODY = "2024-01-01,sunny,1.5\n2024-01-02,très gris,-2.25\n2024-01-03,sunny,1200\n2024-01-04,très gris,0.125\n"
CLEAN = HEADER + BODY
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "thousands points": EUROPEAN.replace("1200", "1.200"),
    "thousands commas": CLEAN.replace("1200", '"1,200"'),
    "tabs": CLEAN.replace(",", "\t"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "old mac": CLEAN.replace("\n", "\r"),
    "separate accents": CLEAN.replace("è", "e\N{COMBINING GRAVE ACCENT}", 1),
    "empty rows": "\n" + CLEAN.replace("1.5\n", "1.5\n\n,,\n  \n") + ",,\n\n",
    "spaces": CLEAN.replace(",", " , "),
    "spaces before quotes": CLEAN.replace("sunny", ' "sunny"'),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "title": "Weather log\n\n" + CLEAN,
    "padded titles": '"No warranty, of any kind",,\n, PRODUCT: TOTAL,\n' + CLEAN,
    "export details": "Exported:,2024-02-01,by Ann\n\n" + CLEAN,
    "excel hint": "sep=;\n" + EUROPEAN,
    "last separator": CLEAN.replace("\n", ",\n"),
    "last separator below the header": HEADER + BODY.replace("\n", ",\n"),
    "typographic minus": CLEAN.replace("-2.25", "\N{MINUS SIGN}2.25"),
    "gzip": gzip.compress(CLEAN.encode()),
}


def columns(data):
    return {name: np.asarray(data.values.column(name)).tolist() for name in data.values.names}


EXPECTED = {"weather": ["sunny", "très gris"] * 2, "temp": [1.5, -2.25, 1200, 0.125]}


@pytest.mark.parametrize("asked", [None, ["weather", "temp"]])
@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(file, how, asked):
    assert columns(hl.read(file(SAVED[how]), column=asked)) == EXPECTED


def test_a_column_is_found_in_another_case(file):
    assert columns(hl.read(file(HEADER.upper() + BODY), column=["weather", "temp"])) == EXPECTED


def test_a_windows_code_page_is_read_and_named(file):
    with pytest.warns(DataWarning, match="cp1252"):
        assert columns(hl.read(file(CLEAN.encode("cp1252")))) == EXPECTED
    polish = "pogoda\nśnieg\nsłońce\nśnieg\nsłońce\n".encode("cp1250")
    assert columns(hl.read(file(polish), encoding="cp1250")) == {"pogoda": ["śnieg", "słońce"] * 2}


def test_a_download_with_padded_titles_and_changing_spaces(file):
    text = (
        "Volume data is provided for information, without warranty.,,,,\n, PRODUCT: TOTAL,,EXCHANGE: X,\n"
        "DATE,CALLS,PUTS,TOTAL,P/C Ratio\n12/29/2011,10,9,19,0.9\n12/30/2011,10,8,18,0.8\n"
        "01/03/2012, 10, 11, 21, 1.1\n01/04/2012, 10, 12, 22, 1.2\n"
    )
    assert columns(hl.read(file(text), column="p/c ratio", order="date")) == {"p/c ratio": [0.9, 0.8, 1.1, 1.2]}
    assert hl.read(file(text)).values.names == ("CALLS", "PUTS", "TOTAL", "P/C Ratio")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rt\n1,5\n2,25\n3\n", [1.5, 2.25, 3]),
        ("1.5\n2.25\n3\n", [1.5, 2.25, 3]),
        ("sunny\nrainy\nsunny\nrainy\n", ["sunny", "rainy"] * 2),
        ("weather\nsunny\nrainy\nsunny\nrainy\n", ["sunny", "rainy"] * 2),
        ("Log\n\nweather\nsunny\nrainy\nsunny\nrainy\n", ["sunny", "rainy"] * 2),
        ('weather\nsunny\n""\nsunny\n', ["sunny", None, "sunny"]),
        ("code\n007\n7\n007\n7\n", ["007", 7] * 2),
        (",0,1\n0,1.5,2.5\n1,3.5,4.5\n2,1,1\n3,1,1\n", [[1.5, 2.5], [3.5, 4.5], [1, 1], [1, 1]]),
        ("1,\n2,5.5\n7,6\n", [[1, np.nan], [2, 5.5], [7, 6]]),
        ('"x"\t"y"\n"1"\t5\t6\n"2"\t7\t8\n"3"\t1\t1\n"4"\t1\t1\n', [[5, 6], [7, 8], [1, 1], [1, 1]]),
    ],
)
def test_the_header_is_told_from_the_data(file, text, expected):
    np.testing.assert_equal(np.squeeze(np.asarray(hl.read(file(text)))).tolist(), expected)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (CLEAN + "Total,,1199.375\n", "line 6: 'Total' begins a row of totals"),
        (CLEAN.replace("1200\n", "1200\nSubtotal,x,1\n"), "line 5: 'Subtotal'"),
        (HEADER + "-,,deg C\n" + BODY, "line 2: skipped a row with no numbers"),
        (CLEAN + "\nSource: the roof\n", "line 7: skipped 1 row of notes"),
        (CLEAN.replace("1200\n", "1200\n" + HEADER), "line 5: skipped 1 repeat of the header"),
    ],
)
def test_rows_that_are_not_data_are_left_out_aloud(file, text, said):
    with pytest.warns(DataWarning, match=said):
        assert columns(hl.read(file(text), column=["weather", "temp"])) == EXPECTED


@pytest.mark.parametrize(
    ("last", "said"),
    [("Sunny", "line 6.*'Sunny' and 'sunny' look alike"), ("?", "missing="), ("snuny", "line 6.*seen only once")],
)
def test_a_doubtful_symbol_is_remarked_on(file, last, said):
    with pytest.warns(DataWarning, match=said):
        hl.read(file(f"{CLEAN}2024-01-05,{last},1\n"), column="weather")


def test_markers_are_missing_unless_they_are_symbols(file):
    path = file("id,x\n1,n/a\n2,NA\n3,none\n4,none\n5,NA\n")
    assert columns(hl.read(path, column="x")) == {"x": [None, None, "none", "none", None]}
    assert columns(hl.read(path, column="x", missing="n/a")) == {"x": [None, "NA", "none", "none", "NA"]}
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical([[0.5, 0.5]], symbols=["NA", "none"]))
    assert model.log_likelihood(hl.read(path, model=model, column="x")) == pytest.approx(4 * np.log(0.5))


@pytest.mark.parametrize("symbols", [[0, 1], ["0", "1"], [0.0, 1.0], [False, True]])
def test_a_number_in_a_file_is_the_symbol_of_a_model_made_in_python(file, symbols):
    model = hl.HMM(start=[1], transitions=[[1]], emissions=hl.Categorical([[0.25, 0.75]], symbols=symbols))
    for path in file("x\n1\n1.0\n 0\n"), file("1 1 0\n", "data.txt"):
        assert model.log_likelihood(hl.read(path, model=model)) == pytest.approx(np.log(0.75 * 0.75 * 0.25))


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("", {}, "empty"),
        (",,\n,,\n", {}, "empty"),
        pytest.param("1," * 60_000, {}, "60,001 cells", id="too wide"),
        (HEADER, {"column": "temp"}, "no rows of data"),
        (CLEAN, {"column": "wind"}, "no column 'wind'; the columns are 'day'"),
        (CLEAN, {"emissions": "categorical"}, "say which with column="),
        ("x,x\n1,2\n", {"column": "x"}, "several columns"),
        (CLEAN + "2024-01-05,sunny,1,5\n", {}, "line 6: there are 4 cells"),
        (CLEAN.replace("sunny,1200", '"sunny,1200'), {}, "line 4: a cell's quotes"),
        ('a,b\n"x\ny",1\nz,warm\n', {"column": "b", "emissions": "poisson"}, "line 4, column 'b': 'warm' is not a"),
        ('x,y\n"1,200",1\n"3,400",2\n', {"emissions": "poisson"}, "line 2.*decimal="),
        ("x;y\n1.200;1\n340;2\n", {"emissions": "poisson"}, "line 2.*decimal="),
        ("x;y\n1,5;1\n2.5;2\n", {"emissions": "gaussian"}, "line 3.*decimal commas"),
        ("id,x\na,1\n,2\na,3\n", {"by": "id"}, "line 3.*which sequence"),
        (gzip.compress(CLEAN.encode())[:-9], {}, "cut short"),
        (gzip.compress(CLEAN.encode())[:-8] + bytes(8), {}, "damaged"),
        (CLEAN.encode("utf-16-le"), {}, "encoding="),
        (b"PAR1 and no more", {}, "Parquet file is damaged"),
        (b"PK\x03\x04 and no more", {}, "not an Excel workbook"),
    ],
)
def test_a_bad_file_is_refused_with_the_place_and_the_cause(file, text, options, cause):
    with pytest.raises(hl.InputError, match=f"data.csv.*{cause}"):
        hl.read(file(text), **options)


def test_content_past_the_limit_is_refused(file, monkeypatch):
    monkeypatch.setattr("hmmlab.io.text.memory", lambda: 8000)
    with pytest.raises(hl.TooLargeError, match="an eighth of the memory"):
        hl.read(file(gzip.compress(b"1\n" * 1000)))


@pytest.mark.parametrize(
    "times",
    [
        ["9", "10", "100"],
        ["2023-12-31", "2024-01-02", "2024-01-10 08:00"],
        ["12/31/2023", "1/2/2024", "1/10/2024"],
        ["31/12/2023", "2/1/2024", "10/1/2024"],
        ["31.12.2023", "02.01.2024", "01.02.2024"],
        ["31 Dec 2023", "2 January 2024", "1 Feb 2024"],
        ['"Dec 31, 2023"', '"Jan 2, 2024"', '"Feb 1, 2024"'],
        ["Dec 2023", "Jan 2024", "Feb 2024"],
        ["2024-01-01T10:00:00+05:00", "2024-01-01T06:00:00Z", "2024-01-01T02:00:00-05:00"],
        ["9:30", "10:00", "1:15 PM"],
        ["day 2", "day 10", "day 11"],
        ["2023Q4", "2024Q1", "2024Q2"],
    ],
)
def test_times_never_sort_as_text(file, times):
    text = "t,x\n" + "".join(f"{times[i]},{i}\n" for i in (1, 2, 0))
    assert hl.read(file(text), order="t")[0]["x"].tolist() == [0, 1, 2]


def test_dates_with_two_orders_need_saying(file):
    path = file("t,x\n01/02/2024,1\n02/01/2024,2\n")
    with pytest.raises(hl.InputError, match=r"line 2.*two ways.*dates="):
        hl.read(path, order="t")
    assert hl.read(path, order="t", dates="dmy")[0]["x"].tolist() == [2, 1]
    assert hl.read(path, order="t", dates="%m/%d/%Y").times()[0] == np.datetime64("2024-01-02")
    assert hl.read(path).times() is None
    with pytest.raises(hl.InputError, match=r"line 3.*'soon' is not a number or a date"):
        hl.read(file("t,x\n2024-01-01,1\nsoon,2\n"), order="t")


def test_a_sequence_that_spans_files_is_put_together(file):
    paths = [file("id,t,x\na,2,5\nb,1,7\n", "1.csv"), file("X;ID;T\n4;a;1\n", "2.csv")]
    data = hl.read(paths, by="id", order="t")
    assert (data.names, [own["x"].tolist() for own in data]) == (["a", "b"], [[4, 5], [7]])
    assert data.place(0).endswith("2.csv, line 2")
    assert hl.read(paths, column="x").lengths.tolist() == [2, 1]


def test_a_wide_table_has_a_sequence_in_each_row(file):
    data = hl.read(
        file("name,2001,2002,2003,w\nann,a,NA,b,2\nbob,b,a,,0.5\n"), wide="2001..2003", by="name", weights="w"
    )
    assert [own.tolist() for own in data] == [["a", None, "b"], ["b", "a"]]
    assert (data.names, data.weights.tolist()) == (["ann", "bob"], [2, 0.5])
    assert data.place(4).endswith("line 3, column '2002'")


def test_a_column_of_strings_can_be_sequences_of_letters(file):
    data = hl.read(file("id,seq\nx,HTT\ny,TH\n"), column="seq", chars=True)
    assert ["".join(own) for own in data] == ["HTT", "TH"]


def test_parquet_keeps_its_missing_values_and_types(tmp_path):
    days = [datetime.date(2024, 1, day) for day in (3, 1, 2)]
    pl.DataFrame({"day": days, "x": [1, None, 2]}).write_parquet(path := tmp_path / "data.parquet")
    assert columns(hl.read(path, order="day", emissions="categorical")) == {"x": [None, 2, 1]}


def test_a_workbook_keeps_every_digit(tmp_path):
    import xlsxwriter

    with xlsxwriter.Workbook(path := tmp_path / "data.xlsx") as book:
        book.add_worksheet("Notes").write(0, 0, "Read me")
        sheet, date = book.add_worksheet("Data"), book.add_format({"num_format": "dd/mm/yyyy"})
        sheet.write(0, 1, "A title")
        sheet.write_row(2, 1, ["Day", " x"])
        for row, x in enumerate([0.1234567890123456, 1e-12, "n/a"]):
            sheet.write_datetime(3 + row, 1, datetime.date(2024, 3 - row, 1), date)
            sheet.write(3 + row, 2, x)
    data = hl.read(path, column="x", order="day")
    np.testing.assert_array_equal(data[0]["x"], [np.nan, 1e-12, 0.1234567890123456])
    assert data.place(0).endswith("sheet 'Data', row 6")


def test_a_model_names_the_line_of_a_bad_step(file):
    fit = hl.fit(hl.read(file(CLEAN), column="weather"), 1)
    assert fit.model.columns == ("weather",)
    with pytest.raises(hl.InputError, match=r"unknown symbol 'fog' at .*data.csv, line 8"):
        fit.model.viterbi(hl.read(file("Title\n" + CLEAN + "\n2023-01-01,fog,1\n"), model=fit.model, order="day"))


def test_rows_with_the_newest_first_are_remarked_on(file):
    with pytest.warns(DataWarning, match="line 3: 'day' goes back in time.*order="):
        hl.read(file("day,x\n2024-01-03,1\n2024-01-02,5\n"))


def test_without_a_header_a_column_goes_by_its_number(file):
    assert hl.read(file("a,2\nb,3\na,2\nb,5\n"), column="2")[0].tolist() == [2, 3, 2, 5]


def test_a_single_column_whose_header_repeats_is_remarked_on(file):
    path = file(("weather\n" + "sun\nrain\n" * 20) * 2)
    with pytest.warns(DataWarning, match="line 1: 'weather' comes again"):
        hl.read(path)
    with pytest.warns(DataWarning, match="line 42: skipped 1 repeat"):
        assert len(hl.read(path, header=True).values) == 80


def test_a_year_is_a_better_clock_than_the_rows_number(file):
    data = hl.read(file("row,year,flow\n" + "".join(f"{i + 1},{1871 + i},{i * i}\n" for i in range(5))))
    assert data.times().tolist() == [1871, 1872, 1873, 1874, 1875]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["$1,200.50", "-$3", "($2.25)", "$-1"], [1200.5, -3, -2.25, -1]),
        (["1.200,5 €", "-3 €", "NA", "7-"], [1200.5, -3, np.nan, -7]),
        (["12.5%", "-3 %", "(50%)", "0.25"], [0.125, -0.03, -0.5, 0.25]),
    ],
)
def test_money_and_percentages_are_numbers(file, cells, expected):
    data = hl.read(file("x\n" + "".join(f'"{cell}"\n' for cell in cells)), emissions="gaussian")
    np.testing.assert_allclose(np.asarray(data).ravel(), expected)


def test_two_currencies_are_not_mixed(file):
    with pytest.raises(hl.InputError, match="line 3: '€2' is not a number"):
        hl.read(file("x\n$1\n€2\n"), emissions="gaussian")


def test_every_level_of_a_data_frames_header_is_left_out(file):
    with pytest.warns(DataWarning, match="units"):
        data = hl.read(
            file("Price,Close\nTicker,SPY\nDate,\n2024-01-01,1.5\n2024-01-02,2\n2024-01-03,4\n"), column="close"
        )
    assert data[0]["close"].tolist() == [1.5, 2, 4]


def test_a_saved_series_keeps_its_name(file):
    assert hl.read(file(",roll\n0,3\n1,6\n2,6\n3,1\n")).values.names == ("roll",)


@pytest.mark.parametrize("step", [60, 0.1])
def test_an_even_clock_is_not_an_observation(file, step):
    data = hl.read(file("t,x\n" + "".join(f"{1000 + step * i:g},{i * 7 % 13}\n" for i in range(20))))
    assert (data.values.names, data.clock) == (("x",), "t")


def test_a_zip_archive_is_called_one(tmp_path):
    with zipfile.ZipFile(tmp_path / "days.zip", "w") as archive:
        archive.writestr("days.csv", CLEAN)
    with pytest.raises(hl.InputError, match="unpack it"):
        hl.read(tmp_path / "days.zip")
