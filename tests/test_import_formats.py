import json
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from annmark import InputError
from annmark.data.assembly import Sources, assemble
from annmark.data.cells import parse_list
from annmark.data.ordering import rising_order
from annmark.data.querylog import Columns, read_log
from annmark.data.tables import read_table
from annmark.data.vectors import read_vectors

VECTORS = [[0.5, -1.25, 3], [1.5, 2, -0.75]]


@pytest.fixture
def saved(tmp_path):
    def save(name, text):
        (tmp_path / name).write_text(text, encoding="utf-8", newline="")
        return tmp_path / name

    return save


@pytest.mark.parametrize(
    ("name", "text", "ids"),
    [
        ("a.csv", "0.5,-1.25,3.0\n1.5,2,-0.75", None),
        ("a.csv", "0,1,2\n0.5,-1.25,3\n1.5,2,-0.75\n", None),
        ("a.csv", "ID,d0,d1,d2,price\n007,0.5,-1.25,3,9.5\n8,1.5,2,-0.75,1\n", ["007", "8"]),
        ("a.csv", "id,d1,d10,d2\n1.10,0.5,3,-1.25\n1.1,1.5,-0.75,2\n", ["1.10", "1.1"]),
        ("a.CSV", "\ufeffMine;;;\r\n\r\nid;x;y;z\r\na;0,5;-1,25;3,0\r\n;;;\r\nb;1,5;2;-0,75", "ab"),
        ("a.csv", 'id,v\na,"[0.5, -1.25, 3]"\nb,"[ 1.5  2.\n -0.75]"\n', "ab"),
        ("a.csv", "id,d0,d1,d2\n7.0,0.5,-1.25,3\n80.0,1.5,2,-0.75\n", [7, 80]),
        ("a.tsv", "id\tv\na\t[0.5,-1.25,3]\nb\t[1.5,2,-0.75]\n", "ab"),
        ("a.jsonl", '{"_id":1,"v":[0.5,-1.25,3]}\n\n{"v":[1.5,2,-0.75],"_id":2}', [1, 2]),
        ("a.jsonl", "[0.5,-1.25,3]\n[1.5,2,-0.75]\n", None),
        ("a.json", '[{"id":"a","v":[0.5,-1.25,3]},{"id":"b","v":[1.5,2,-0.75]}]', "ab"),
        ("a.txt", '" 0.5 -1.25 3\n. . . 1.5 2 -0.75\n', ['"', ". . ."]),
        ("a.vec", "2 3\n1 0.5 -1.25 3 \n#\u00a0 1.5 2 -0.75 \n", ["1", "#\u00a0"]),
        ("a.txt", "0.5 -1.25 3\n1.5 2 -0.75\n", None),
    ],
)
def test_every_spelling_gives_the_same_vectors(saved, name, text, ids):
    found = read_vectors(saved(name, text))
    assert found.vectors.tolist() == VECTORS and found.vectors.dtype == np.float32
    assert (found.attributes and found.attributes["id"].to_pylist()) == (ids and list(ids))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "1,0.5,0.25\n2,1.5,2.5\n", "'column0'.*id or a dimension.*--id-column"),
        ("a.csv", "7,5,1\n8,5,3\n9,2,3\n", "id or a dimension"),
        ("a.txt", "1 0.5 0.25\n2 1.5 2.5\n", "id or a dimension"),
        ("a.tsv", "id\tv\na\t[0,5; 1,5]\n", "no whole list"),
        ("a.csv", 'd0,d1,t\n1,2,"Hi\n3,4,you\n', "line 2: a quote is not closed"),
        ("a.csv", 'd0,d1,t\n0,1,"a" b\n1,2,"Hi\n3,4,a "b"\n5,6,c\n', "line 3: a quote is not"),
        ("a.tsv", 'd0\td1\tt\n1\t2\t"Hi\n3\t4\tyou"\n', "quote before 'Hi"),
        ("a.csv", "0,1,2\n4,5,1\n4,2,2\n", "header or data"),
        ("a.csv", "d0,d1\n1.5,2\n3.5\n", "line 3: 1 cells"),
        ("a.csv", "0.5\n1.5,2,3\n3.5,1,2\n", "line 2: 3 cells"),
        ("a.csv", "d0,d1\n1.5,2\n3.5,\n", "'d1', row 1 .*empty"),
        ("a.csv", "x,y,z\n1.5,2.5,1.5\n3.5,oops,1.5\n1.5,0.5,2.5\n", "'y', row 1 .*'oops'"),
        ("a.csv", 'v\n"[1, 2]"\n"[3, 4]"\n"[1, ..., 2]"\n', "row 2 .*no whole list"),
        ("a.csv", "a0,a1,b0,b1\n1,2,3,4\n", "--vector-column"),
        ("a.csv", "x,y,price\n0.5,1.5,2.5\n", "price could be dimensions or attributes"),
        ("a.csv", "id,d0,d1\na,1,2\nb,3,4\nTotal,4,6\n", "row 2 .*total"),
        ("a.csv", "d0,D0\n1,2\n", "two columns are named"),
        ("a.csv", "d0,d1\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", '{"v":[1,2]}\n{"v":[1]}\n{"v":[1,3]}\n', "row 1 .*1 values where"),
        ("a.jsonl", '{"v":[1,2]}\n{"v":[1,null]}\n', "row 1 .*missing"),
        ("a.jsonl", '{"v":[1,2]}\n{"w":"x"}\n', "row 1 .*no vector"),
        ("a.jsonl", '{"v":[1,2]}\n{"v":[1,', "line 2"),
        ("a.jsonl", '{"id":18446744073709551615,"v":[1,2]}', "quote them"),
        ("a.txt", "a 1 2\nb 1 2\nc 1\n", "line 3: 1 values"),
        ("a.txt", "a 1 2\nb 1 2 3\nc 1 2\n", "line 2: 3 values"),
        ("a.vec", "3 2\na 1 2\nb 1 2\n", "promises 3 rows"),
        ("a.parquet", "PAR1", "not a whole Parquet"),
        ("a.xlsx", "x", "unknown format"),
    ],
)
def test_what_is_ambiguous_or_broken_is_refused(saved, name, text, message):
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_vectors(saved(name, text))


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.txt", " ")])
def test_either_remedy_settles_a_possible_id(saved, name, separator):
    path = saved(name, "1,0.5,0.25\n2,1.5,2.5\n".replace(",", separator))
    assert read_vectors(path, id_column="column0").vectors.tolist() == [[0.5, 0.25], [1.5, 2.5]]
    assert read_vectors(path, vector_column="*").vectors[:, 0].tolist() == [1, 2]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1", "", "NA", "-3"], [1, None, None, -3]),
        (["0123", "45"], ["0123", "45"]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
        (["1.234,5", "0,25"], [1234.5, 0.25]),
        (["1,234.5", "2"], [1234.5, 2.0]),
        (["TRUE", "", "false"], [True, None, False]),
        (["NA", "NO", ""], ["NA", "NO", None]),
        (["2024-02-01", ""], [date(2024, 2, 1), None]),
        (["01/02/2024", "25/02/2024"], [date(2024, 2, 1), date(2024, 2, 25)]),
        (["01/02/2024", "2/25/2024"], [date(2024, 1, 2), date(2024, 2, 25)]),
        (["['a', 'b']", "[]", "", "['c' 'd']"], [["a", "b"], [], None, ["c", "d"]]),
        (["[draft] x", "=1+1"], ["[draft] x", "=1+1"]),
    ],
)
def test_columns_are_typed(saved, cells, values):
    path = saved("a[1]*.csv", "n;x\n" + "".join(f"1;{cell}\n" for cell in cells))
    assert repr(read_table(path)["x"].to_pylist()) == repr(values)


@given(st.lists(st.text("a1,. '\"\\\né[]", max_size=6), min_size=1, max_size=30))
def test_tags_are_read_as_python_and_numpy_print_them(tags):
    assert parse_list(str(tags)) == tags
    assert parse_list(str(np.array(tags, object))) == tags


@pytest.mark.parametrize("cell", ["01/02/2024", "1,234"])
def test_a_column_with_two_readings_is_refused(saved, cell):
    with pytest.raises(InputError, match=f"'x', row 0 .*{cell}.* could be"):
        read_table(saved("a.csv", f"n;x\n1;{cell}\n"))


def test_stray_text_among_numbers_is_named(saved, caplog):
    assert read_table(saved("a.csv", "x\n1\n2\n#DIV/0!\n"))["x"].type == pa.string()
    assert "row 2 holds '#DIV/0!'" in caplog.text


def test_json_has_dates_and_nested_columns(saved):
    table = read_table(saved("a.jsonl", '{"a":"2024-02-01","m":{"b":"25.02.2024","c":"12"}}'))
    assert table.to_pylist() == [{"a": date(2024, 2, 1), "m.b": date(2024, 2, 25), "m.c": "12"}]


def test_a_parquet_folder_is_read_in_order(tmp_path):
    for number in (10, 2):
        (tmp_path / f"year={number}").mkdir()
        vectors = pa.array([[number, 1]], pa.list_(pa.int8(), 2))
        pq.write_table(pa.table({"v": vectors}), tmp_path / f"year={number}" / "part.parquet")
    found = read_vectors(tmp_path)
    assert found.vectors.tolist() == [[2, 1], [10, 1]] and found.vectors.dtype == np.int8
    assert found.attributes.to_pydict() == {"year": [2, 10]}


@settings(max_examples=25)
@given(
    arrays(
        np.float32,
        st.tuples(st.integers(1, 6), st.integers(2, 12)),
        elements=st.floats(-1e6, 1e6, width=32),
    )
)
def test_text_gives_back_every_bit(tmp_path, vectors):
    rows = [[f"w{n}", *map(str, row)] for n, row in enumerate(vectors)]
    header = ["id", *(f"e{n}" for n in range(vectors.shape[1]))]
    texts = {
        "a.csv": "\n".join(map(",".join, [header, *rows])),
        "a.tsv": "\n".join(map("\t".join, [header, *rows])),
        "a.txt": "\n".join(map(" ".join, rows)),
        "a.jsonl": "\n".join(json.dumps({"v": row}) for row in vectors.tolist()),
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
        assert np.array_equal(read_vectors(tmp_path / name).vectors, vectors), name


def test_named_ids_and_numbers_in_lists_keep_their_digits(saved):
    path = saved("a.csv", "Paper,v,big,zip\n0704.0010,[.5 1],[9007199254740993 2],[007 8]\n")
    found = read_vectors(path, id_column="paper", vector_column="v").attributes.to_pylist()
    assert found == [{"id": "0704.0010", "big": [2**53 + 1, 2], "zip": ["007", "8"]}]


def test_the_queries_columns_are_matched_by_name(saved):
    sources = Sources(saved("a.csv", "a,b\n.5,1.5\n"), saved("q.csv", "B,A\n1.5,.5\n"))
    assert assemble(sources, "a", "euclidean").dataset.queries.tolist() == [[0.5, 1.5]]


@pytest.mark.parametrize(("ours", "theirs"), [("id", "doc"), ("doc", "id")])
def test_attributes_in_another_order_are_not_matched_by_order(saved, ours, theirs):
    vectors = saved("a.csv", f"{ours},d0,d1\na,.1,.2\nb,.3,.4\n")
    sources = Sources(vectors, attributes=saved("b.csv", f"{theirs},year\nb,2\na,1\n"))
    with pytest.raises(InputError, match="'doc' holds the ids in another order"):
        assemble(sources, "a", "euclidean")


@pytest.mark.parametrize("time", [202412312359, 20241231235900])
def test_a_date_in_digits_is_no_unix_time(saved, time):
    log = saved("log.jsonl", json.dumps({"vector": [1, 2], "ids": [0], "time": time}))
    with pytest.raises(InputError, match="or as Unix time"):
        read_log(saved("a.jsonl", "[1, 2]"), log, "euclidean", 1, None, Columns())


def test_numbers_that_stayed_text_are_not_put_in_its_order():
    assert rising_order(pa.array(["10", None, "09"])).tolist() == [1, 2, 0]
    with pytest.raises(InputError, match="beside 'unknown'"):
        rising_order(pa.array(["10", "9", "unknown"]))
