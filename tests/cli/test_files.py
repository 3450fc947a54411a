"""Files as people save them give the clean file's result, or a message with the cause and the cure."""

import io
import sys

import numpy as np
import pytest

from fastmcp.cli.files import source
from fastmcp.cli.files.numerals import parse

CLEAN = "Größe,dose €\n1204.5,1310.25\n1190.5,1288.5\n-1222.75,1301.25\n"
MEANS = {"Größe": pytest.approx(1172.25 / 3), "dose €": pytest.approx(1300)}
HEADER, *ROWS = CLEAN.splitlines()
BODY = "\n".join(ROWS)
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")

SAME = {
    "clean": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "Excel's Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "decomposed accents": CLEAN.replace("ö", "o\u0308"),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": EUROPEAN,
    "decimal commas and tabs": EUROPEAN.replace(";", "\t"),
    "quoted decimal commas": "".join(f'"{line}"\n' for line in EUROPEAN.replace(";", '","').splitlines()),
    "thousands": EUROPEAN.replace("1204", "1.204").replace("1310", "1\xa0310"),
    "typographic minus": CLEAN.replace("-", "\N{MINUS SIGN}"),
    "padding": CLEAN.replace(",", " , ").replace("dose ", "dose\xa0"),
    "blank rows": CLEAN.replace("\n", "\n\n,\n  \n"),
    "trailing separators": CLEAN.replace("\n", ",,\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "title": "Trial 7,\n" + CLEAN,
    "title with commas": "Trial 7, spring, 2024\nBy A, B\n" + EUROPEAN,
    "export details": "Exported by,Ana\nRows,3\n\n" + CLEAN,
    "Excel's sep line": "sep=;\n" + EUROPEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
    "footnote": CLEAN + "\nSource: our lab\n",
    "repeated header": CLEAN.replace("-1222", HEADER + "\n-1222"),
    "pandas' index": f",{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "pandas' index, saved again": f"Unnamed: 0,{HEADER}\n" + "".join(f"{n},{row}\n" for n, row in enumerate(ROWS)),
    "R's write.csv": f'"",{HEADER}\n' + "".join(f'"r{n}",{row}\n' for n, row in enumerate(ROWS)),
    "R's write.table": f"{HEADER}\n" + "".join(f'"{n}",{row}\n' for n, row in enumerate(ROWS)),
    "totals": f",{HEADER}\n" + "".join(f",{row}\n" for row in ROWS) + "Total,1172.25,3900\n",
    "several summaries": f",{HEADER}\n"
    + "".join(f"r{n},{row}\n" for n, row in enumerate(ROWS))
    + "Total,1172.25,3900\nMean,390.75,1300\nSD,1397.3,10.9\nn,3,3\n",
    "pandas' margins": f",{HEADER}\n" + "".join(f"r{n},{row}\n" for n, row in enumerate(ROWS)) + "All,390.75,1300\n",
    "pandas' index, three times": f",Unnamed: 0.1,Unnamed: 0,{HEADER}\n"
    + "".join(f"{n},{n},{n},{row}\n" for n, row in enumerate(ROWS)),
    "padding around quotes": f' "Größe" , "dose €" \n{BODY}',
    "a remark of two lines": f'{HEADER},remarks\n{ROWS[0]},"wet,\n\ncold"\n{ROWS[1]},5" deep\n{ROWS[2]},\n',
    "a long row of separators": CLEAN.replace("1288.5", "1288.5,,,,"),
    "pandas' index, after concat": f",{HEADER}\n" + "".join(f"{n % 2},{row}\n" for n, row in enumerate(ROWS)),
    "exponents": CLEAN.replace(",", ";").replace("1204.5", "1.2045e+03"),
    "remarks": f"{HEADER},remarks\n{ROWS[0]},wet\n{ROWS[1]},\n{ROWS[2]}\n",
}

CURED = {
    "windows-1252": (CLEAN.encode("cp1252"), "line 1 is not utf-8", ["--encoding", "windows-1252"]),
    "a name of Python's": (f"{CLEAN}\nç\n".encode("cp858"), "line 1 is not utf-8", ["--encoding", "cp858"]),
    "utf-32": (CLEAN.encode("utf-32"), "neither utf-8 text nor a workbook", ["--encoding", "utf-32"]),
    "a separator of two bytes": (CLEAN.replace(",", "§"), "one column", ["--sep", "§"]),
    "a note beside the table": (CLEAN.replace("1288.5", "1288.5,,check"), "'check' in column 4", ["--ignore", "4"]),
    "bars": (CLEAN.replace(",", "|"), "one column", ["--sep", "|"]),
    "units": (f"{HEADER}\nmm,mg\n{BODY}", "lines 1 and 2 could both be", ["--skip", "2"]),
    "spreadsheet error": (CLEAN + "#DIV/0!,2\n", "'#DIV/0!' in line 5, column 'Größe'", ["--skip", "5"]),
    "infinity": (CLEAN + "inf,2\n", "'inf' in line 5", ["--skip", "5"]),
    "missing": (f"{HEADER}\nNA,NA\n{BODY}", "line 2 has no value for 'Größe'", ["--omit-missing"]),
    "text": (f"id,{HEADER}\n" + "".join(f"x,{row}\n" for row in ROWS), "'id' holds text", ["--ignore", "id"]),
}


def means(outcome):
    return {group["group"]: group["mean"] for group in outcome.json["groups"]}


@pytest.mark.parametrize("table", SAME.values(), ids=SAME)
def test_it_gives_the_clean_result(fastmcp, table):
    assert means(fastmcp("compare", "t.csv", "--json", table=table)) == MEANS


@pytest.mark.parametrize("kind", ["title", "footnote", "totals", "R's write.csv", "remarks"])
def test_what_is_left_out_is_reported(fastmcp, kind):
    assert "left out" in fastmcp("compare", "t.csv", table=SAME[kind]).err


@pytest.mark.parametrize(("table", "cause", "cure"), CURED.values(), ids=CURED)
def test_the_option_that_the_message_names_cures_it(fastmcp, table, cause, cure):
    message = fastmcp("compare", "t.csv", table=table).error
    assert cause in message
    assert cure[0] in message
    assert means(fastmcp("compare", "t.csv", "--json", *cure)) == MEANS


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("", "empty"),
        ("a,b\n", "no rows under"),
        ("a,a\n1,2\n3,4\n", "2 columns are named 'a'"),
        ("a,b\n1,2,5\n2,3,5\n", "line 2 has '5' in column 3, which has no name"),
        (",a,b\n0.5,1,2\n0.7,3,4\n", "'0.5' in column 1, which has no name"),
        ('v,g\n1,a\n2,"a\n3,b\n4,b\n', "line 3 has an unmatched quotation mark"),
        ('v,g\n1,a\n2,"a\n3,b\n4,"b"\n5,b\n', "line 3 has an unmatched quotation mark"),
        ('a,b,c\n1,2,"x\ny"\n3,z,\n4,5,\n6,7,\n', "'z' in line 4"),
        (b"\x1f\x8b\x08\x00\x00", "unpack it"),
        ("a;b\n1,5;2\n2,5;3\n3.5;4\n", "'3.5' in line 4, column 'a', has another decimal mark"),
        ("a,b\n5%,2\n0,3\n7,4\n", "'7' in line 4, column 'a', lacks the % of line 2"),
        ("a,b\n1_0,2\n3,4\n", "'1_0' in line 2"),
        ("a,b\n10²,2\n3,4\n", "'10²' in line 2"),
        (b"PK\x03\x04\x14\x00\x00\x00", "save it as CSV"),
    ],
)
def test_it_is_refused(fastmcp, table, cause):
    assert cause in fastmcp("compare", "t.csv", table=table).error


def test_a_mark_before_three_digits_needs_evidence(fastmcp):
    table = "a;b\n1.234;5\n2.468;7\n"
    assert "could be 2.468 or 2468; give --decimal" in fastmcp("compare", "t.csv", table=table).error
    assert means(fastmcp("compare", "t.csv", "--json", "--decimal", ","))["a"] == 1851
    assert means(fastmcp("compare", "t.csv", "--json", table=table.replace("7", "7,5")))["a"] == 1851
    for other in table.replace("7", "7.5"), table.replace(";", ","):
        assert means(fastmcp("compare", "t.csv", "--json", table=other))["a"] == pytest.approx(1.851)


def test_an_ignored_column_is_no_evidence_of_the_mark(fastmcp):
    table = "day;a;b\n01.02;1.234;5\n02.02;2.468;7\n"
    assert "give --decimal" in fastmcp("compare", "t.csv", "--ignore", "day", table=table).error


def test_a_row_that_is_only_named_like_a_summary_is_data(fastmcp):
    table = "rule,a,b\nx,1,2\ny,3,6\nmin,8,7\n"
    assert means(fastmcp("compare", "t.csv", "--json", "--block", "rule", table=table)) == {"a": 4, "b": 5}
    assert means(fastmcp("compare", "t.csv", "--json", "--block", "rule", table=table + "Mean,4,5\n"))["a"] == 4
    outcome = fastmcp("compare", "t.csv", "--json", "--block", "rule", table=table + "Mean,8,9\n")
    assert means(outcome) == {"a": 5, "b": 6}
    assert "line 5 is called 'Mean', but is read as data" in outcome.err


def test_columns_that_may_be_no_measurements_are_pointed_out(fastmcp):
    assert "'g' is read as a group" in fastmcp("compare", "t.csv", table="g,v\n1,1.5\n1,2.5\n2,4\n2,7\n").err
    table = "index,a,b\n0,1,2\n1,2,3\n2,3,5\n3,4,4\n4,1,1\n"
    assert "'index' seems to number the rows" in fastmcp("compare", "t.csv", table=table).err


def test_numbers_are_names_only_on_evidence(fastmcp):
    assert "give --header 1" in fastmcp("compare", "t.csv", table="10,20\n1,5\n3,7\n").error
    assert means(fastmcp("compare", "t.csv", "--json", "--header", 1)) == {"10": 2, "20": 6}
    assert means(fastmcp("compare", "t.csv", "--json", table=",10,20\n0,1,5\n1,3,7\n")) == {"10": 2, "20": 6}
    named = fastmcp("compare", "t.csv", "--json", "--block", "set", table="set,10,20\nx,1,5\ny,3,7.5\n")
    assert means(named) == {"10": 2, "20": 6.25}


def test_labels_are_not_taken_for_numbers_missing_values_or_totals(fastmcp):
    table = "Group ,VALUE\n01,1\n01,3\n1,5\nNA,7\nNone,8\nmean,9\n"
    outcome = fastmcp("compare", "t.csv", "--json", "--group", "group", "--value", "value", table=table)
    assert means(outcome) == {"01": 2, "1": 5, "NA": 7, "None": 8, "mean": 9}
    assert "'NA', read as a label" in outcome.err


@pytest.mark.parametrize("other", ["Aa", "AA."])
def test_labels_that_are_nearly_the_same_need_a_decision(fastmcp, other):
    message = fastmcp("compare", "t.csv", table=f"g,v\n{other},5\nAA,1\nAA,3\nb,7\n").error
    assert f"{other!r} in line 2, column 'g', may stand for 'AA'; give --spellings" in message
    assert means(fastmcp("compare", "t.csv", "--json", "--spellings", "keep")) == {other: 5, "AA": 2, "b": 7}
    assert means(fastmcp("compare", "t.csv", "--json", "--spellings", "merge")) == {"AA": 3, "b": 7}


def test_a_last_row_without_its_value_is_no_footnote(fastmcp):
    assert "line 5 has no value" in fastmcp("compare", "t.csv", table="g,v\na,1\na,3\nb,5\nb,\n").error


@pytest.mark.parametrize(
    ("cell", "value"),
    [("$1,200.50", 1200.5), ("-$3", -3), ("4 €", 4), ("1'000", 1000), ("1E-3", 0.001), ("\uff11\uff0e\uff15", 1.5)],
)
def test_spellings_of_numbers(cell, value):
    assert parse([cell], ".").tolist() == [value]


def test_standard_input(fastmcp, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert means(fastmcp("compare", "-", "--json")) == MEANS


def test_a_file_past_the_limit_is_refused(fastmcp, monkeypatch):
    monkeypatch.setattr(source, "MOST_BYTES", 10)
    assert "past the limit" in fastmcp("compare", "t.csv", table=CLEAN).error


def test_columns_that_number_the_splits_are_no_groups(fastmcp):
    outcome = fastmcp(
        "compare", "t.csv", "--json", table="repeat,fold,a,b\n0,0,1.5,5\n0,1,2,6.5\n1,0,2,7.5\n1,1,2.5,9\n"
    )
    assert means(outcome) == {"a": 2, "b": 7}
    assert "number the splits: 'repeat', 'fold'" in outcome.err


def test_among_counts_a_column_called_repeat_is_a_group(fastmcp):
    outcome = fastmcp("compare", "t.csv", "--json", table="new,repeat\n0,1\n0,0\n1,1\n0,0\n")
    assert means(outcome) == {"new": 0.25, "repeat": 0.5}
    assert "'repeat' is read as a group" in outcome.err


def test_a_row_of_totals_is_known_by_its_missing_label(fastmcp):
    outcome = fastmcp("compare", "t.csv", "--json", table="g,v\na,10.5\na,13.5\nb,31.25\nb,32.75\n,88\n")
    assert means(outcome) == {"a": 12, "b": 32}
    assert "which sums up the rows above" in outcome.err


@pytest.mark.parametrize(
    ("rows", "noted"),
    [
        ("10.5,31\n12.25,29\n13.25,36\n36,96", True),
        ("1,2\n1,1\n2,1\n4,4", True),
        ("1000,3\n1000,5\n2000,4\n4000,7", True),
        ("10.5,31.25\n12.25,29\n13.25,35.75\n12,32", True),
        ("1,2\n3,4\n2,3\n2,3", False),
        ("0,0\n1,0\n0,1\n1,1", False),
    ],
)
def test_a_row_that_may_add_up_by_chance_is_data(fastmcp, rows, noted):
    outcome = fastmcp("compare", "t.csv", "--json", table=f"a,b\n{rows}\n")
    assert [group["n"] for group in outcome.json["groups"]] == [4, 4]
    assert ("if it is none, --skip 5" in outcome.err) == noted


def test_a_treatment_called_all_is_no_total(fastmcp):
    table = "treatment,dose,yield\ncontrol,0,4.1\nN,10,5.3\nP,20,5.9\nK,30,4.8\nAll,60,7.2\n"
    screen = "screen", "t.csv", "--y", "yield", "--x", "dose", "--json"
    outcome = fastmcp(*screen, table=table)
    assert outcome.json["rows"] == 5
    assert "warning: line 6 is called 'All', but is read as data" in outcome.err
    assert fastmcp(*screen, table=table.replace("7.2", "5.0")).json["rows"] == 5  # a sum beside a mean
    assert fastmcp(*screen, table=table.replace("All", "Total")).json["rows"] == 5
    assert fastmcp(*screen, table=table.replace("7.2", "20.1")).json["rows"] == 4


def test_a_total_may_hold_an_overall_rate(fastmcp):
    table = "site,cost,rate\na,120.25,10%\nb,980.5,40%\nc,15.75,13%\nTotal,1116.5,36%\n"
    assert fastmcp("screen", "t.csv", "--y", "rate", "--json", table=table).json["rows"] == 3


def test_an_unnamed_column_goes_by_its_number(fastmcp):
    table = ",mass,length\nwt,1,5\nwt,3,6\nko,6,8\nko,8,11\n"
    named = fastmcp("compare", "t.csv", "--json", "--group", 1, "--value", "mass", table=table)
    assert (means(named), named.err) == ({"wt": 2, "ko": 7}, "")
    assert "one or more of 'mass', 'length'" in fastmcp("compare", "t.csv", "--group", 1).error
    assert "warning: left out the unnamed column 1, whose labels recur" in fastmcp("compare", "t.csv").err
    assert fastmcp("screen", "t.csv", "--json", "--y", 1).json["reference"] == "ko"
    series = fastmcp("compare", "t.csv", "--json", "--group", 1, table=",mass\nwt,1\nwt,3\nko,6\nko,8\n")
    assert means(series) == {"wt": 2, "ko": 7}


def test_a_column_of_text_is_named_as_the_cause(fastmcp):
    table = "g,v\n" + "a,low\nb,high\n" * 3
    message = fastmcp("compare", "t.csv", "--value", "v", "--group", "g", table=table).error
    assert "column 'v' holds text such as 'low' in line 2, and no numbers" in message
    assert "--skip" not in message


def test_merged_labels_are_named_as_the_cause(fastmcp):
    table = "g,v\na,1\n,2\n,3\nb,4\n,5\n,7\n"
    assert "repeat a merged label" in fastmcp("compare", "t.csv", "--value", "v", "--group", "g", table=table).error


@pytest.mark.parametrize(
    ("written", "labels"),
    [
        (['"5"" , x"', '"5"", x"'], ['5" , x', '5", x']),
        (["TRUE", "true."], ["TRUE", "true."]),
        (["TRUE", "FALSE"], ["TRUE", "FALSE"]),
        (["007", "7e0"], ["007", "7e0"]),
    ],
)
def test_labels_stay_as_written(fastmcp, written, labels):
    table = "g,v\n" + "".join(f"{label},{n}\n" for n, label in enumerate(written * 2))
    outcome = fastmcp("compare", "t.csv", "--json", "--group", "g", "--spellings", "keep", table=table)
    assert list(means(outcome)) == labels


def test_numbers_keep_every_digit(fastmcp):
    values = [*np.random.default_rng(0).normal(size=30).tolist(), 1.2345678901e-10, 1.5e-20]
    table = ",".join(f"c{n}" for n in range(len(values))) + f"\n{','.join(map(np.format_float_positional, values))}" * 2
    assert list(means(fastmcp("compare", "t.csv", "--json", "--method", "t", table=table)).values()) == values


@pytest.mark.parametrize(
    ("row", "cause"),
    [("a,1,5", "line 262146 has '5' in column 3"), ("a,x", "'x' in line 262146"), ("a,NA", "line 262146 has no value")],
)
def test_a_fault_far_down_a_file_is_found(fastmcp, row, cause):
    """There pandas starts a new chunk, whose first row some of its versions cut short in silence."""
    assert cause in fastmcp("compare", "t.csv", table="g,v\n" + "a,1\nb,2\n" * 2**17 + f"{row}\nb,3\n").error


def test_what_changes_far_down_a_file_is_read(fastmcp):
    table = "g;v\n" + "01;1\n02;3\n" * 2**17 + "g;v\n\n1;2,5\n1;1.003,5\nNA;7\n"
    outcome = fastmcp("compare", "t.csv", "--json", "--group", "g", table=table)
    assert means(outcome) == {"01": 1, "02": 3, "1": 503, "NA": 7}


def test_too_many_cells_are_refused_before_they_are_parsed(fastmcp):
    table = "a,b\n" + "1,2\n" * 20_000 + "3,4" + "," * 20_000
    assert "20,001 rows of up to 20,002 cells are past the limit" in fastmcp("compare", "t.csv", table=table).error


@pytest.mark.parametrize(
    ("header", "row", "cause"),
    [(",a,b", "1.5,2", "line 152 has '1.5' in column 1"), ('"a","b"', "15,2", "column 3, which has no name")],
)
def test_a_row_that_lacks_its_name_far_down_is_not_shifted(fastmcp, header, row, cause):
    rows = "".join(f'"{n}",1,{n % 3}\n' for n in range(150))
    assert cause in fastmcp("compare", "t.csv", table=f"{header}\n{rows}{row}\n").error


def test_inches_do_not_hide_the_row_names_of_r(fastmcp):
    table = "g\tv\tdepth\n" + "".join(f'{n}\t{n % 2 + 5}"\t{n}\t2"\n' for n in range(1, 5))
    assert means(fastmcp("compare", "t.csv", "--json", "--group", "g", table=table)) == {'6"': 2, '5"': 3}


def test_a_stray_quotation_mark_far_down_is_named(fastmcp):
    table = "g,v\n" + "a,1\nb,2\n" * 100 + '5" a,1,7"\nb,3\n'
    assert "a stray quotation mark" in fastmcp("compare", "t.csv", table=table).error


def test_rows_that_ditto_marks_join_are_pointed_out(fastmcp):
    table = 'a,b,weather\n1,2,wet\n2,4,"\n3,5,"\n4,4,\n'
    assert "one row of lines 3 to 4" in fastmcp("compare", "t.csv", table=table).err
    assert "one row" not in fastmcp("compare", "t.csv", table='a,weather,b\n1,"wet\ncold",2\n3,,5\n').err


def test_thousands_that_only_other_columns_show_are_pointed_out(fastmcp):
    table = 'plots,g,v\n"1,2",a,1.234\n"3,4",a,2.346\n"5,6",b,3.111\n7,b,3.113\n'
    command = "compare", "t.csv", "--json", "--value", "v", "--group", "g"
    assert "'1.234' in line 2, column 'v', is read as 1234" in fastmcp(*command, table=table).err
    told = fastmcp(*command, "--decimal", ".")
    assert (means(told), told.err) == (pytest.approx({"a": 1.79, "b": 3.112}), "")
    assert fastmcp(*command, table=table.replace("3.113", '"3,5"')).err == ""


@pytest.mark.parametrize(
    ("rows", "line"), [("x,1,2\ny,3,5\nz,5,8\nMean,3,5\nCV,67,60", 5), ("Total,9,15\nx,1,2\ny,3,5\nz,5,8", 2)]
)
def test_a_summary_that_is_not_last_is_pointed_out(fastmcp, rows, line):
    outcome = fastmcp("screen", "t.csv", "--y", "a", table=f"site,a,b\n{rows}\n")
    assert f"is read as data; if it is none, --skip {line}" in outcome.err
