"""CSV files as people save them give the clean file's answer, or a message that names the cause."""

import bz2
import gzip
import re
import subprocess
import sys

import pyarrow as pa
import pytest

import fastmetrics as fm

CLEAN = "y,p,site\n1.5,2,a\n-3,0.25,b\n1200.5,1200,a\n"
SEMICOLON = CLEAN.replace(",", ";").replace(".", ",")
SAME = {
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal_commas": SEMICOLON,
    "quoted_decimal_commas": 'y,p,site\n"1,5",2,a\n-3,"0,25",b\n"1200,5",1200,a\n',
    "thousands": CLEAN.replace("1200.5,1200", '"1,200.5","1,200"'),
    "german_thousands": SEMICOLON.replace("1200", "1.200"),
    "french_thousands": SEMICOLON.replace("1200", "1\u202f200").replace("-", "\u2212"),
    "bom": "\ufeff" + CLEAN,
    "bom_and_quotes": "\ufeff" + re.sub(r"[^,\n]+", r'"\g<0>"', CLEAN),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no_final_newline": CLEAN.strip(),
    "title": 'Run 7: "final\n\nmade by, nobody\n' + CLEAN,
    "title_with_the_names": "columns,y,p,site\n# y, p, site\n" + SEMICOLON,
    "excel_separator_line": "sep=;\n" + SEMICOLON,
    "numpy_header": "# " + CLEAN,
    "empty_rows": CLEAN.replace("a\n", 'a\n\n,,\n  \n"", ,\n,\n'),
    "index": ",y,p,site\n0,1.5,2,a\n1,-3,0.25,b\n2,1200.5,1200,a\n",
    "r_row_names": '"y","p","site"\n"1",1.5,2,"a"\n"2",-3,0.25,"b"\n"3",1200.5,1200,"a"\n',
    "trailing_separators": CLEAN.replace("\n", ",,\n"),
    "line_breaks": 'y,"a\nb",p,site\n1.5,"x\n1,2,3,4",2,a\n-3,5" disk,0.25,b\n1200.5,"""",1200,a\n',
    "spaces": CLEAN.replace(",", " , ").replace("\n", " \n"),
    "spaces_before_quotes": re.sub(r",([^,\n]+)", r', "\1"', CLEAN),
    "letter_case": CLEAN.replace("y,p,site", "Y,P,Site"),
    "signs_and_exponents": CLEAN.replace("1.5,2", "+15E-1,2.").replace("0.25", ".25"),
    "doubled_cr": CLEAN.replace("\n", "\r\r\n"),
    "single_spaces": CLEAN.replace(",", " "),
    "single_spaces_empty_cell": "y c p site\n1.5  2 a\n\n-3 x 0.25 b\n1200.5  1200 a\n",
    "spaces_and_decimal_commas": SEMICOLON.replace(";", " "),
    "spaces_and_tabs": "y \t p\tsite\n1.5\t\t2 a\n-3  0.25\tb\n1200.5 1200 a\n",
    "aligned": "RUN 1\n     y     p site\n   1.5     2    a \n    -3  0.25    b\n1200.5  1200    a",
    "aligned_under_a_sentence": "y and p by site\n\n" + CLEAN.replace(",", "   "),
    "underlined": "y p site\n----- ---- ----\n" + CLEAN[9:].replace(",", "  "),
    "printed_frame": "        y     p site\n0  1.5 2 a\n1   -3 0.25 b\n2 1200.5 1200 a\n",
    "r_table": '"y" "p" "site"\n"1 x" 1.5 2 "a"\n"2"  -3 0.25 "b"\n"3" 1200.5 1200 "a"\n',
    "savetxt": "# made today\n# " + CLEAN.replace(",", " "),
    "savetxt_commas_in_header": "# " + CLEAN.replace(",", " ").replace("y p ", "y,p,"),
    "savetxt_spaces_in_header": CLEAN.replace("y,p,", "# y p "),
    "hash_without_space": "#" + CLEAN.replace(",", "\t"),
    "brackets": "y,p,site\n[1.5],[[2.]],a\n[-3],[ 0.25],b\n[1.2005e+03],[[[1200]]],a\n",
    "dollars": 'y,p,site\n$1.50,US$ 2,a\n-$3.00,$.25,b\n"$1,200.50","$1,200",a\n',
    "euros": "y;p;site\n1,50 €;2€;a\n-3,00\u00a0€;€0,25;b\n1.200,50 €;1.200 €;a\n",
    **{
        f"negative {cell}": CLEAN.replace("-3", cell)
        for cell in (
            "3-",
            "(3)",
            "(3.00)",
            "($3)",
            "$(3)",
            "£ (3.0)",
            "(3 €)",
            "$-3",
            "₹ -3",
            "\u2212¥3",
        )
    },
}
REFUSED = {
    "y,p\n1,2\n3,4,5\n": "line 3 has too many fields",
    "y,p\n1,5,2\n3,5,4\n": "line 2 has too many fields",
    'title\ny,p,c\n1,2,"a\nb"\n\n3,4': "line 6 has too few fields",
    "y,p\n1,2\n\n,\n3,four\n": "'four' in column 'p' at line 5 is not a number",
    "y,p\n1,2\ny,p\n1,2\n": "'y' in column 'y' at line 3",
    "y,p\n1,2\n3,0x10\n": "'0x10' in column 'p'",
    "y,p\n1,2\n3,4\0\0": "column 'p' at line 3",
    "y,p\nkg,kg\n1,2\n": "'kg' in column 'y' at line 2",
    "y,p\n1,2\n\n3,NA\n": "missing in column 'p' at line 4",
    "y,p,c\n1,2,a\n,,b\n": "missing in column 'y' at line 3",
    "y,p\n1,2\n3,1e999\n": "infinity.*column 'p' at line 3",
    'y,p,c\n1,2,a\n3,4,"b': "cut off, or the quote at line 3",
    'y,p,c\n1,2,"a\n3,4,b\n5,6,"c"\n': "quote at line 2 is never closed",
    "y,p,y\n1,2,3\n": "'y' is doubled, in columns 1 and 3",
    "Results\ny;pred\n1;2\n": "no column 'p'.* There are: 'y', 'pred'",
    "y:p\n1:2\n": r"Files\(separator=",
    "1,2\n3,4\n": "no column 'y'",
    "y;p\n1,234;2\n": "'1,234' in column 'y' at line 2 could be .*decimal=\",\"",
    "y;p\n1.234;2\n": "decimal=",
    "y\tp\n1.234\t2\n987\t3\n": "decimal=",
    'y,p\n"1,234",2\n': "decimal=",
    "y;p\n1,5;2\n1.5;2\n": "'1.5' in column 'y' at line 3 .*decimal=",
    "y p\n1 2\n3   4 5\n": "line 3 has too many fields",
    "y   p   c\n1   2   a\n3       b\n": "line 3 has too few fields",
    **{
        f'y,p\n1.5,2\n3,"{cell}"\n': "column 'p' at line 3 is not a number"
        for cell in ("[1 234]", "[1,234]", "[4", "[]", "(4", "(-4)", "-$-4", "$4$", "$", "4%")
    },
    'y,p\n"[1,5]",2\n': "line 2 is not a number",
    "y,p\n": "no rows",
    "": "is empty",
    "\ufeff\n \n,,\n": "is empty",
}


@pytest.mark.parametrize("form", SAME)
def test_the_same_answer(score, form):
    expected = fm.evaluate([1.5, -3, 1200.5], [2, 0.25, 1200], by={"site": list("aba")})
    report = score(SAME[form], by="site")
    assert (report.metrics, report.groups, report.n_missing) == (
        expected.metrics,
        expected.groups,
        0,
    )


@pytest.mark.parametrize("content", REFUSED)
def test_never_a_silent_misread(score, content):
    with pytest.raises(ValueError, match=rf"scores\.csv: .*{REFUSED[content]}"):
        score(content)


def test_options_settle_what_is_ambiguous(score):
    assert score("y;p\n1,234;0\n", {"decimal": ","})["mae"] == 1.234
    assert score("y;p\n1,234;0\n", {"decimal": "."})["mae"] == 1234
    assert score("y:p\n1:0\n", {"separator": ":"})["mae"] == 1
    assert score("y\tp\n1.234\t0.000\n")["mae"] == 1.234


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_other_encodings_must_be_named(score, encoding):
    content = CLEAN.replace("a", "é").encode(encoding)
    with pytest.raises(ValueError, match=r"not UTF-8.*encoding="):
        score(content, by="site")
    assert score(content, {"encoding": encoding}, by="site").groups["site"].tolist() == ["b", "é"]


@pytest.mark.parametrize("last", ["1.5,0", '"1,5",0', "1,5;0"])
def test_a_first_decimal_after_300000_integers(score, last):
    separator = ";" if ";" in last else ","
    content = "y,p\n" + "1,0\n" * 300_000
    assert score(content.replace(",", separator) + last)["max_error"] == 1.5


def test_missing_values_and_empty_rows_are_counted_apart(score):
    missing = "".join(f"1,{word},a\n" for word in ("NA", "N/A", "null", "", " na ", "?", "[nan]"))
    report = score(CLEAN + missing + ",,\n\n,,b\n", nan_policy="omit", metrics="medae")
    assert (report.n, report.n_missing, report.notes) == (3, 8, ["Skipped 2 empty rows."])


def test_keys_stay_as_typed(score):
    def keys(*texts):
        content = "y,p,k\n" + "".join(f"1,2,{text}\n" for text in texts)
        return score(content, by="k").groups["k"].tolist()

    assert keys("007", "7", "NA", "", "7.0", "é", "e\u0301") == ["007", "7", "7.0", "NA", "é", None]
    assert keys("10", "", "2", "-1") == [-1, 2, 10, None]
    assert score(CLEAN, by="p").groups["p"].tolist() == ["0.25", "1200", "2"]


def test_twin_keys_get_a_note(score):
    assert "1 and 1.0 are separate groups" in str(score("y,p,k\n1,2,1\n1,2,1.0\n", by="k"))


@pytest.mark.parametrize("ending", ["", "\n"])
def test_unused_columns_need_not_be_utf8(score, ending):
    assert score(f"y,p,name\n1,2,café\n{ending}".encode("cp1252"))["mae"] == 1


def test_large_integers_keep_their_digits(score):
    assert score(f"y,p\n{2**62 + 3},{2**62}\n")["mae"] == 3


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_slices_end_outside_quotes_and_lines_are_counted_across_them(score, pack):
    content = "y,p,c\r\n" + '1,0,"7,7,7\r\n""7,7,7\r\n"\r\n' * 400_000
    report = score(pack(content.encode()), by="c")
    assert (report.n, report["mae"], report.groups.n_rows, report.notes[0][:4]) == (
        400_000,
        1,
        1,
        "r2 a",
    )
    with pytest.raises(ValueError, match="column 'p' at line 1200002"):
        score(pack(f"{content}1,,x\r\n".encode()))


def zstd_with_size_frame(data):
    """As pzstd writes it: a skippable frame before each frame of data."""
    frame = pa.compress(data, "zstd", asbytes=True)
    return b"\x50\x2a\x4d\x18\4\0\0\0" + len(frame).to_bytes(4, "little") + frame


PACKERS = {
    "gzip": gzip.compress,
    **{f"bzip2 -{n}": lambda data, n=n: bz2.compress(data, n) for n in (1, 5, 9)},
    "zstd": lambda data: pa.compress(data, "zstd", asbytes=True),
    "pzstd": zstd_with_size_frame,
    "lz4": lambda data: pa.compress(data, "lz4", asbytes=True),
}


@pytest.mark.parametrize("packer", PACKERS)
def test_archives_and_their_concatenations(score, packer):
    pack, text = PACKERS[packer], CLEAN.encode()
    assert score(pack(text)).metrics == score(text).metrics
    assert score(pack(b"") + pack(text[:16]) + pack(text[16:])).metrics == score(text).metrics
    with pytest.raises(ValueError, match="is empty"):
        score(pack(b""))


def test_data_under_many_blank_lines_is_not_called_empty(score):
    with pytest.raises(ValueError, match="no header or data in its first 1,000 lines"):
        score("\n" * 400_000 + CLEAN)


def test_text_that_begins_like_an_archive(score):
    assert score("BZh1,y,p\n0,1,2\n")["mae"] == 1


@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_blank_lines_cost_nothing_for_each_column(tmp_path):
    path = tmp_path / "wide.csv"
    path.write_text("y,p" + ",c" * 1000 + "\n1,2" + ",1" * 1000 + "\n" * 100_001)
    code = (
        "import sys, fastmetrics as fm\n"
        "print(fm.evaluate('y', 'p', data=sys.argv[1], metrics='mae').notes[0])\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])\n"
        "print('pandas' in sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", code, path], text=True)
    note, peak_kb, imports_pandas = output.splitlines()
    assert (note, imports_pandas) == ("Skipped 100,000 empty rows.", "False")
    assert int(peak_kb) < 250_000


def test_a_cut_off_archive(score):
    with pytest.raises(ValueError, match="cut off"):
        score(gzip.compress((CLEAN + "1,2,a\n" * 999).encode())[:-9])


@pytest.mark.parametrize("start", ["", "y,p\n" + "1,2\n" * 99, 'y,p\n1,"' + "\n" * 99])
def test_an_endless_line_is_refused(score, start):
    with pytest.raises(ValueError, match="limit of 16 MiB"):
        score(start + "1" * 30_000_000)


def test_mutated_headers_give_the_answer_or_an_error(score, rng):
    expected, n_answered = score(CLEAN).metrics, 0
    for _ in range(500):
        header = bytearray(b"Title\ny,p,site")
        for _ in range(rng.integers(1, 4)):
            at = rng.integers(len(header))
            header[at : at + rng.integers(2)] = [rng.choice(list(b'\0\n\r\t ",;#\xffYs1'))]
        try:
            metrics = score(bytes(header) + CLEAN[8:].encode()).metrics
        except ValueError:
            continue
        assert metrics == expected, header
        n_answered += 1
    assert 50 < n_answered < 450


@pytest.mark.parametrize(
    ("name", "columns", "n", "n_missing", "scores"),
    [
        (
            "entsoe_quoted_na.csv",
            ("Actual Total Load [MW] - BZN|CH", "Day-ahead Total Load Forecast [MW] - BZN|CH"),
            8736, 25, (316.8477564102564, 480.19801342474295, 0.7965023889921511),
        ),
        (
            "pse_semicolon_decimal_comma.csv",
            ("Rzeczywiste zapotrzebowanie KSE", "Dobowa prognoza zapotrzebowania KSE"),
            24, 0, (502.311875, 585.1670786793505, 0.9378885728501422),
        ),
        (
            "pandas_pred_first.csv", ("Actual", "Predicted"),
            199, 0, (0.6335344612380346, 0.9245791447378873, 0.9422829522718175),
        ),
        (
            "pandas_empty_cells_crlf.csv", ("original_close", "test_predicted_close"),
            209, 524, (1.7071491689429763, 2.6678432499105758, 0.9147485355311568),
        ),
    ],
)  # fmt: skip
def test_real_files(reference, name, columns, n, n_missing, scores):
    report = fm.evaluate(*columns, data=reference / name, metrics="mae,rmse,r2", nan_policy="omit")
    assert (report.n, report.n_missing) == (n, n_missing)
    assert tuple(report.values()) == pytest.approx(scores, rel=1e-13)
