import json
import re

import pytest

from resultstore import Session
from resultstore.reading import TOOLS, sqlquery
from resultstore.tables import table

SALES = [
    {"zip": "02134", "region": "Nörth", "units": 1200, "price": 0.1},
    {"zip": "10115", "region": "South", "units": 9, "price": 1234.5},
    {"zip": "02134", "region": "Nörth", "units": 30, "price": 0.2},
]
CSV = "zip,region,units,price\n02134,Nörth,1200,0.1\n10115,South,9,1234.5\n02134,Nörth,30,0.2\n"
HEADER, _, BODY = CSV.partition("\n")
BY_REGION = "select zip, region, sum(units), sum(price) from result group by 1, 2 order by 3"

SAVED_AS = {
    "json": json.dumps(SALES),
    "envelope": json.dumps({"errors": [], "data": {"total": 3, "items": SALES}}, indent=2),
    "by id": json.dumps(dict(enumerate(SALES))),
    "columns and rows": json.dumps({"columns": list(SALES[0]), "rows": [list(row.values()) for row in SALES]}),
    "header row": json.dumps({"values": [list(SALES[0]), *(list(row.values()) for row in SALES)]}),
    "numbers as strings": json.dumps([{key: str(value) for key, value in row.items()} for row in SALES]),
    "NaN": json.dumps([row | {"x": float("nan")} for row in SALES]),
    "json lines": "\ufeff" + "\r\n\r\n".join(map(json.dumps, SALES)),
    "pages": "\n".join(map(json.dumps, [SALES[:2], SALES[2:], []])),
    "csv": CSV,
    "excel": "\ufeff" + CSV.replace("\n", "\r\n"),
    "old mac": CSV.replace("\n", "\r"),
    "utf-16 tsv": CSV.replace(",", "\t").encode("utf-16"),
    "german": "sep=;\n" + CSV.replace(",", ";").replace(".", ",").replace("1234", "1.234"),
    "thousands and currency": CSV.replace("1200", '"1,200"').replace("1234.5", '"$1,234.50"'),
    "spaces": CSV.replace(",", " , "),
    "title and total": f"Sales 2024,,,\n,,,\n{CSV}Total,,1239,1234.8\n\nMade by Ana\n",
    "total and padded source": f"{CSV}**Total**,,1239,1234.8\nSource: Ana,,,\n",
    "lists as columns": json.dumps({"unit": "kg", "daily": {key: [row[key] for row in SALES] for key in SALES[0]}}),
    "short rule": "".join(f"|{line.replace(',', '|')}|\n" for line in [HEADER, ":-,-,-:,-:", *BODY.split()]),
    "trailing delimiter": CSV.replace("\n", ",\n"),
    "blank lines between groups": CSV.replace("\n10115", "\n\n10115"),
    "a blank line after each": CSV.replace("\n", "\r\r\n"),
    "a blank line under the header": f"{HEADER}\n\n{BODY}",
    "preamble": f"Account,Ana\nPeriod,March\nOwner,Sales\n\n{CSV}",
    "subtotals": CSV.replace("\n02134,Nörth,30", "\n,Subtotal,1209,1234.6\n02134,Nörth,30") + ",Nörth total,30,0.2\n",
    "joined files from Excel": CSV.replace("10115", f"\ufeff{HEADER}\n10115"),
    "remarks of the same width": f"# a, b, c, d\nWarning: old, slow, unsafe, upgrade\n{CSV}",
    "a remark between rows": CSV.replace("10115", "# checked\n10115"),
    "colours": CSV.replace(HEADER, f"\x1b[1m{HEADER}\x1b[0m"),
    "box": "┌───┬───┐\n" + "".join(f"│ {line.replace(',', ' │ ')} │\n" for line in CSV.split()) + "└───┴───┘\n",
    "bold titles": CSV.replace("zip", "**zip**").replace("units", "`units`").replace(",", "|"),
    "total and average": f"{CSV}Total,,1239,1234.8\nAverage,,413,411.6\n",
    "jq": "\n".join(json.dumps(row, indent=2) for row in SALES),
    "joined files with a gap": CSV.replace("10115", f"\n{HEADER}\n10115"),
    "joined files": CSV.replace("10115", HEADER + "\n10115"),
    "markdown": "".join(f"| {line.replace(',', ' | ')} |\n" for line in [HEADER, "---,---,---,---", *BODY.split()]),
}


def rows(desk, content, sql):
    return [row.split("\t") for page in desk.pages(handle=desk.put(content), sql=sql) for row in page.split("\n")[1:]]


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_gives_the_same_sums_however_it_is_saved(desk, monkeypatch, form):
    monkeypatch.setattr(table, "BATCH_ROWS", 2)
    assert rows(desk, SAVED_AS[form], BY_REGION) == [
        ["10115", "South", "9", "1234.5"],
        ["02134", "Nörth", "1230", "0.3"],
    ]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["007", "12"], ["007", "12"]),
        (["12345678901234567890123", "1"], ["12345678901234567890123", "1"]),
        (["9007199254740993", "1.5"], ["9007199254740993", "1.5"]),
        (["+4915112345678", "1"], ["+4915112345678", "1"]),
        (["12e345", "1"], ["12e345", "1"]),
        (["(12.50)", "−3", "4-", "1.5E+3", "2e-2"], ["-12.5", "-3", "-4", "1500", "0.02"]),
        (["1 234,5", "N/A", "", "7 €"], ["1234.5", "NULL", "NULL", "7"]),
        (["192.168.100.200", "10.100.100.101"], ["192.168.100.200", "10.100.100.101"]),
        (["1.200.100.100", "3.500"], ["1200100100", "3500"]),
        (["NA", "DE"], ["NA", "DE"]),
    ],
)
def test_numbers_and_ids(desk, cells, values):
    assert rows(desk, "k;v\n" + "".join(f"x;{cell}\n" for cell in cells), "select v from result") == [
        [v] for v in values
    ]


def test_other_columns_and_the_title_tell_how_to_read_a_point(desk):
    assert rows(desk, "units;price\n1.200;0,5\n2.300;1,25\n", "select units from result") == [["1200"], ["2300"]]
    assert rows(desk, "n,version\na,3.10\nb,3.1\n", "select version from result") == [["3.10"], ["3.1"]]


def test_a_late_cell_decides_a_columns_type(desk):
    content = "k,v\n" + "x,12\n" * 9000 + "y,012\n"
    assert rows(desk, content, "select distinct v from result") == [["12"], ["012"]]


def test_inner_objects_are_columns_and_lists_are_json(desk):
    content = json.dumps([{"id": 2**70, "user": {"name": "Ö"}, "tags": ["a", "b"], "ok": True}, {"user": None}])
    sql = "select result.id, lower(user_name), value from result, json_each(tags) where ok"
    assert rows(desk, content, sql) == [[str(2**70), "ö", "a"], [str(2**70), "ö", "b"]]


def test_median_regexp_and_a_long_sum(desk):
    content = "k,v\n" + "a,0.1\n" * 999 + "bb,5\n"
    assert rows(desk, content, "select median(v), sum(v), sum(k regexp '^b+$') from result") == [["0.1", "104.9", "1"]]


def test_half_a_surrogate_pair_is_a_question_mark(desk):
    assert rows(desk, '{"a": "x\\ud800"}\n{"a": "y"}', "select a from result") == [["x?"], ["y"]]


def test_an_index_without_a_title(desk):
    assert rows(desk, ",units\n0,5\n1,7\n", "select sum(units), max(column1) from result") == [["12", "1"]]


@pytest.mark.parametrize(
    "content",
    [
        "Ann,ann@example.org\nBob,bob@example.org\nCy,cy@example.org\n",
        "Ann,open\nBob,closed\nCy,open\n",
        "AC-1;Rome\nAC-22;Oslo\nAC-3;Bern\n",
        "Ann\t2020\nBob\t1999\nCy\t2021\n",
        "src/a.py\nsrc/b.py\ntests/c.py\n",
        "name,type\ntype,text\nsize,number\nowner,text\n",
        "person,town\nAnn,Rome\nBob,Oslo\nCy,Bern\n",
        '[["name", "city"], ["Ann", "Rome"], ["Bob", "Oslo"], ["Cy", "Bern"]]',
        "| Size | 1 | 2 |\n|---|---|---|\n| a | 3 | 4 |\n| b | 5 | 6 |\n| c | 7 | 8 |\n",
    ],
)
def test_the_rows_below_show_whether_the_first_is_a_header(desk, content):
    assert rows(desk, content, "select count(*) from result") == [["3"]]


def test_a_first_line_that_could_be_either_is_pointed_out_with_the_other_reading(desk):
    content = "Ann,Rome\nBob,Oslo\nCy,Bern\n"
    answer = desk.ask(handle=desk.put(content), sql="select count(*) from result")
    assert "'Ann Rome', is taken as the header. If it is data, select from all_rows" in answer
    assert rows(desk, content, "select column1 from all_rows") == [["Ann"], ["Bob"], ["Cy"]]


STOCK = "item,units\nBolt,5\nNut,7\n"
PRICES = "part,price\nBolt,2\nNut,3\nGear,10\n"


def markdown(csv):
    header, *body = csv.split()
    return "".join(f"| {line.replace(',', ' | ')} |\n" for line in [header, "---,---", *body])


@pytest.mark.parametrize(
    "content",
    [
        f"{STOCK}\n{PRICES}",
        f"{STOCK}{PRICES}",
        STOCK.replace("\n", "\n\n", 1) + f"\n{PRICES}",
        f'Bolts of 5"\n{STOCK}\n{PRICES}',
        f"Stock,\n{STOCK},\nPrices,\n{PRICES}".replace("\n", "\r\n"),
        f"Stock\n\n{STOCK}Total,12\n\nPrices 2024\n\n{PRICES}",
        f"==> stock.csv <==\n{STOCK}\n==> prices.csv <==\n{PRICES.replace(',', ';')}",
        f"# Report\n\nIn stock, as of today:\n\n{markdown(STOCK)}\n## Prices\n\n{markdown(PRICES)}\nThat is all.\n",
        f"{STOCK}\npart,price,maker\nBolt,2,A\nNut,3,B\nGear,10,C\n",
    ],
)
def test_two_tables_in_one_result_stay_apart(desk, content):
    answer = desk.ask(handle=desk.put(content), sql="select count(*) from result")
    assert "It holds 2 tables: result(item, units), result2(part, price" in answer
    assert rows(desk, content, "select count(*), sum(units) from result") == [["2", "12"]]
    assert rows(desk, content, "select sum(units * price) from result join result2 on item = part") == [["31"]]
    assert "result2(part, price" in desk.ask(handle=desk.put(content), sql="select price from result")


def test_tables_with_one_header_under_two_titles_stay_apart(desk):
    content = f"January\n{STOCK}\nFebruary\n{STOCK}Gear,1\n"
    assert rows(desk, content, "select sum(units) from result2") == [["13"]]
    assert "'February'" in desk.ask(handle=desk.put(content), sql="select 1 from result2")


def test_one_table_among_prose(desk):
    content = "Some words, and more.\n\n" * 30 + markdown(STOCK) + "\nThe end.\n"
    assert rows(desk, content, "select sum(units) from result") == [["12"]]


@pytest.mark.parametrize(
    ("content", "count", "line"),
    [
        ("name,city\nAnn,Rome\nBob,Oslo\n\nPet,Kind\nRex,Dog\n", 4, "'Pet Kind'"),
        ("name,score\nAnn,1\nBob,pending\nCy,2\n", 3, "'Bob pending'"),
    ],
)
def test_what_may_be_a_second_header_is_pointed_out(desk, content, count, line):
    answer = desk.ask(handle=desk.put(content), sql="select count(*) from result")
    assert f"perhaps the header of another table: {line}" in answer
    assert f"\n{count}\n" in answer


def test_a_row_without_figures_starts_no_table(desk):
    content = "name,low,high\nAnn,1,2\nBob,unknown,unknown\nCy,3,4\nDi,n/a,-\nEd,5,6\n"
    assert rows(desk, content, "select count(*) from result") == [["5"]]


def test_a_blank_line_inside_a_cell_parts_nothing(desk):
    content = 'id,text\n1,"Dear all,\n\nitem,units\nBolt,5\n"\n2,bye\n'
    assert rows(desk, content, "select count(*) from result") == [["2"]]


def test_cells_with_quotes_and_line_breaks(desk):
    assert rows(desk, 'a,a,\n"x\n""y""",2,3\n', "select a, a_2, column3 from result") == [['x\\n"y"', "2", "3"]]
    assert rows(desk, 'a\tb\n"x\t1\n"y" z\t2\n', "select * from result") == [['"x', "1"], ['"y" z', "2"]]


@pytest.mark.parametrize(
    ("content", "sql", "hint"),
    [
        (CSV, 'select sum("unit") from result', "columns zip, region, units, price"),
        (CSV, 'select count(*) from result where region = "South"', "'single quotes'"),
        (CSV, "select count(*) from result where region = 'south'", "region has such as 'Nörth', 'South'"),
        (CSV, "select sum('units') from result", "the column is units"),
        (CSV, "select sum(region) from result", "Error: region is text"),
        (CSV, "select units / 10 as tens, count(*) from result group by tens", "cast(a / b as integer)"),
        (CSV, "select (units + 2) / 3, count(*) from result group by 1", "cast(a / b as integer)"),
        (CSV, "select 10 * (units / 10), count(*) from result group by 1", "cast(a / b as integer)"),
        (CSV, "select count(*) from result where units / 10 = 3", "cast(a / b as integer)"),
        (CSV, "select units from result limit 1 offset 3 / 2", "cast(a / b as integer)"),
        (CSV, "select * from sales", "The table is result"),
        (CSV.replace(",9,", ",nine,"), "select max(units) from result", "because of 'nine'"),
        ("k,v\na,$1\nb,€2\n", "select sum(v) from result", "mixes $ and €"),
        ("k;v\na;1.234\nb;2.500\n", "select sum(v) from result", "is read as"),
        ("k,day\na,03/02/2024\n", "select max(day) from result", "YYYY-MM-DD"),
        (SAVED_AS["title and total"], "select count(*) from result", "Left out at the end: 'Total 1239"),
        (BODY, "select count(*) from result", "taken as data"),
        (SAVED_AS["envelope"], "select count(*) from result", "data.items"),
        (CSV + "1,a,b,2,3\n" + BODY, "select count(*) from result", "Error: A row has more cells"),
        (CSV + '1,"a,2,3\n' + BODY, "select count(*) from result", "quote left open"),
        ('{"a": 1}\n{"a": 2}\n{"a":', "select count(*) from result", "Error: Line 3"),
        ('{"a": "b"}', "select 1", "Error: sql needs"),
        ('[{"a": 1},]', "select 1", "Error: It is not valid JSON at line 1"),
        ("```json\n[1]\n```", "select 1", "Error: sql needs"),
        ("k,v\nä,1\nö,2\n".encode("cp1252"), "select k from result", "not all UTF-8"),
        ("", "select 1", "Error: sql needs"),
        (("k,v\n" + "a,1\n" * 999 + "ö,2\n").encode("cp1252"), "select max(k) from result", "not all UTF-8"),
        ("k,v\nTotal,3\n" + "a,1\n" * 9, "select sum(v) from result", "totals to filter out: 'Total 3'"),
        ("k,v\na,1\nNorth total,7\nb,2\n", "select sum(v) from result", "totals to filter out: 'North total 7'"),
        ('[{"ids": "1,2"}]', "select ids from result", "1,2 is read as 1.2"),
        ("k,v\na,1\nb,2\n,3\n", "select sum(v) from result", "totals to filter out: '3'"),
        ('{"meta": {"total": 39}, "items": [{"a": "one of many"}]}', "select count(*) from result", "pages: total 39"),
        ('{"a": [{"x": 1}], "b": [{"y": 1}, {"y": 2}]}', "select count(*) from result", "read by json: a"),
        (CSV, "select count(*) from result where region != 'south'", "No region is 'south'"),
        (CSV, "select count(*) from result where region in ('North', 'South')", "No region is 'North'"),
        ('[{"k": "a", "ok": true}]', "select k, sum(ok = 'true') from result", "No ok is 'true'"),
        ("k,ok\na,True\nb,False\n", "select k from result where not ok", "ok = 'True'"),
        ("k,v\na,1\n,2\nb,3\n", "select sum(v) from result where k <> 'a'", "NULL in some rows"),
        ("k,v\na,1\n,2\nb,3\n", "select sum(v) from result where k = ''", "k is null"),
        ("k,size\na,1.2G\nb,5K\n", "select k from result order by size", "text like '1.2G'"),
        (CSV, "select sum(r.region) from result r", "Error: region is text"),
        ('k,v\na,"1,200"\nb,soon\n', "select sum(cast(v as real)) from result", "reads '1,200' as 1"),
        ("k,at\na,2024-01-31T10:00\n", "select k from result where at <= '2024-01-31'", "date(at)"),
        (CSV, "select 1 from result where region regexp '('", "pattern of regexp"),
    ],
)
def test_what_could_make_an_answer_wrong_is_said(desk, content, sql, hint):
    assert hint in desk.ask(handle=desk.put(content), sql=sql)


@pytest.mark.parametrize(
    ("content", "sql"),
    [
        (CSV, "select sum(price) / count(*) from result where region != 'South'"),
        (CSV, "select count(*) from result where units in ('9', '30')"),
        (CSV, "select units / 7.0 from result where region = 'south' collate nocase"),
        (CSV, "select max(cast(units / 10 as integer)), max(units / 10 * 10) from result"),
        ('[{"tags": []}, {"tags": ["a"]}]', "select count(*) from result where tags != '[]'"),
        ("k,total\nconsumer,1\nsummary,2\n", "select sum(total) from result"),
    ],
)
def test_a_sound_query_gets_no_warning(desk, content, sql):
    header = desk.ask(handle=desk.put(content), sql=sql).partition("\n")[0]
    assert re.fullmatch(r"r_\w+: 1 row, from a table of \d\.", header)


def test_a_total_that_counts_the_rows_is_no_sign_of_more(desk):
    assert "pages" not in desk.ask(handle=desk.put(SAVED_AS["envelope"]), sql="select count(*) from result")


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("a / b", "3.5"),
        ("100*count(*)/8", "12.5"),
        ("1 + a / b / 2 * 3", "6.25"),
        ("a / 2 * 20", "70"),
        ("14 / a", "2"),
        ("a / 0", "NULL"),
        ("cast(a / b as integer)", "3"),
        ("a / 5 * 5", "5"),
        ("(a / 5) * 5", "5"),
        ("'1/2' || `km/h`", "1/29"),
    ],
)
def test_division_keeps_the_fraction_unless_it_rounds_to_a_multiple(desk, expression, value):
    answer = desk.ask(handle=desk.put("a,b,km/h\n7,2,9\n"), sql=f"select {expression} from result /* a / b */")
    assert answer.split("\n")[1:3] == [expression, value]


def test_like_ignores_case_in_any_alphabet(desk):
    content = "k,v\nМосква,1\nМОСКВА_2,2\n,4\n"
    assert rows(desk, content, "select sum(v) from result where k like 'москва%'") == [["3"]]
    assert rows(desk, content, "select sum(v) from result where k like 'москва!_%' escape '!'") == [["2"]]


def test_codes_that_differ_by_a_last_zero_stay_apart(desk):
    assert rows(desk, "n,icd_code\na,250.10\nb,250.1\n", "select count(distinct icd_code) from result") == [["2"]]


def test_pages_join_to_the_whole_answer(small_desk):
    content = json.dumps([{"n": n, "text": "é" * (2000 if n == 5 else 20)} for n in range(60)])
    assert [row[0] for row in rows(small_desk, content, "select * from result")] == list(map(str, range(60)))


@pytest.mark.parametrize(
    "sql",
    [
        "attach '{file}' as other",
        "vacuum into '{file}'",
        "select 1; vacuum into '{file}'",
        "select load_extension('{file}')",
        "with t as (select 1) delete from result",
        "select * from pragma_database_list",
    ],
)
def test_it_only_reads_and_reaches_no_file(desk, tmp_path, sql):
    assert desk.ask(handle=desk.put(CSV), sql=sql.format(file=tmp_path / "x")).startswith("Error: ")
    assert not (tmp_path / "x").exists()


def test_time_and_memory_are_bounded(desk, monkeypatch):
    endless = "with recursive t(n) as (select 1 union all select n + 1 from t) select "
    assert "memory" in desk.ask(handle=desk.put(CSV), sql=endless + "zeroblob(9000000) || n from t order by 1")
    assert "of over 100,0" in desk.ask(handle=desk.put(CSV), sql=endless + "n from t")
    monkeypatch.setattr(sqlquery, "MAX_SECONDS", 0.05)
    assert "takes over" in desk.ask(handle=desk.put(CSV), sql=endless + "count(*) from t")


def test_both_schemas_take_at_most_400_tokens(tmp_path):
    import tiktoken

    for format in ("chat", "anthropic", "responses"):
        tools = Session(root=tmp_path).tools(format)
        assert len(tools) == len(TOOLS)
        assert len(tiktoken.get_encoding("o200k_base").encode(json.dumps(tools))) <= 400
