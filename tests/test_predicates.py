import json
import operator
from dataclasses import replace
from datetime import UTC, date, datetime
from decimal import Decimal

import duckdb
import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import clustered

from annmark.data import matching
from annmark.data.checks import checked_dataset
from annmark.data.predicates import filters_digest, from_file, from_where
from annmark.data.sql import Database
from annmark.data.syntax import Refusal
from annmark.model import InputError
from annmark.worker.matches import Matches

FLOATS = [0.0, -0.0, 0.1, 1.0, 2.5, 2.0**24, 2.0**53, np.nan, np.inf, -np.inf]
WORDS = ["", "a", "A", "ab", "é", "\U0001f600", "\uffff", "1", "it's", "NULL"]
DAYS = [date(1987, 2, 26), date(1987, 2, 27), date(1969, 12, 31)]
TIMES = [datetime(1987, 2, 26), datetime(1987, 2, 26, 10), datetime(1987, 2, 27)]
MIDNIGHT = int(TIMES[0].replace(tzinfo=UTC).timestamp()) * 10**9
COLUMNS = {
    "tiny": (pa.int8(), [-128, 0, 1, 2, 127]),
    "big": (pa.int64(), [-1, 1, 2, 2**24 + 1, 2**53, 2**53 + 1]),
    "huge": (pa.uint64(), [0, 1, 2**64 - 2, 2**64 - 1]),
    "single": (pa.float32(), FLOATS),
    "wide": (pa.float64(), FLOATS),
    "price": (pa.decimal128(6, 2), [Decimal("0.10"), Decimal(1)]),
    "word": (pa.string(), WORDS),
    "kind": (pa.dictionary(pa.int32(), pa.string()), WORDS),
    "flag": (pa.bool_(), [True, False]),
    "day": (pa.date32(), DAYS),
    "moment": (pa.timestamp("us"), TIMES),
    "coarse": (pa.timestamp("s"), TIMES),
    "zoned": (pa.timestamp("us", "Asia/Tokyo"), TIMES),
    "fine": (pa.timestamp("ns"), [MIDNIGHT - 1, MIDNIGHT, MIDNIGHT + 1]),
    "tags": (pa.list_(pa.int32()), [[], [1], [2, 1, 1], [None, 2], [0, 1, 2]]),
    "words": (pa.list_(pa.string()), [[], ["a"], ["A", "ab"], [None, "a"]]),
    "singles": (pa.list_(pa.float32()), [[], [0.1], [-0.0, np.nan], [1.0, 2.0**24]]),
    "days": (pa.list_(pa.date32()), [[], DAYS[:1], DAYS]),
}
NUMBERS = ["0", "1", "2", "-1", "1000", "0.1", "1.0", "2.5", "1e0", "1e-1", "-0.0", "16777217"]
NUMBERS += ["9007199254740993", "9007199254740992e0", "18446744073709551615", "'1'", "'1.4'"]
NUMBERS += ["'nan'::DOUBLE", "'inf'::FLOAT", "0.1::FLOAT", "1 + 1", "NULL", "true", "query.tiny"]
NUMBERS += ["query.big", "query.single", "query.wide", "query.tiny / 2", "query.price"]
TEXTS = ["'" + word.replace("'", "''") + "'" for word in WORDS]
TEXTS += ["('a' COLLATE nocase)", "lower('A')", "query.word", "query.kind", "query.word.lower()"]
TEXTS += ["NULL", "(query.word COLLATE nocase)"]
MOMENTS = ["'1987-02-26'", "'1987-02-26 10:00'", "DATE '1987-02-27'", "'infinity'", "NULL"]
MOMENTS += ["TIMESTAMP '1987-02-26'", "TIMESTAMP '1987-02-26 10:00:00.4'", "query.day + 1"]
MOMENTS += ["query.day - INTERVAL 1 DAY", "query.moment", "query.fine", "query.zoned"]
MOMENTS += ["'1987-02-26 09:00+09'", "'1987-02-26 00:00:00.000000001'", "query.coarse"]
FAMILIES = [
    (["tiny", "big", "huge", "single", "wide", "price"], ["tags", "singles"], NUMBERS),
    (["word", "kind"], ["words"], TEXTS),
    (["day", "moment", "coarse", "zoned", "fine"], ["days"], MOMENTS),
]


def random_table(rows, seed):
    rng = np.random.default_rng(seed)
    picked = {
        name: pa.array([[*values, None][i] for i in rng.integers(len(values) + 1, size=rows)], kind)
        for name, (kind, values) in COLUMNS.items()
    }
    return pa.concat_tables([pa.table(picked)[:3], pa.table(picked)[3:]])


def dataset_of(attributes, queries=None, count=6):
    count = count if queries is None else len(queries)
    plain = checked_dataset(
        "set", "set", "euclidean", clustered(len(attributes)), clustered(count), None
    )
    given = {"attributes": attributes, "query_attributes": queries}
    return replace(plain, tables={k: (lambda t=t: t) for k, t in given.items() if t is not None})


BASE, QUERIES = random_table(150, 0), random_table(6, 1)
DATASET = dataset_of(BASE, QUERIES)


@st.composite
def conditions(draw):
    plain, lists, values = (st.sampled_from(part) for part in draw(st.sampled_from(FAMILIES)))
    form = draw(
        st.sampled_from(
            [
                *(f"{{c}} {sign} {{x}}" for sign in ("=", "<", "<=", ">", ">=", "<>")),
                *("{x} < {c}", "{x} >= {c}", "{c} BETWEEN {x} AND {y}", "{c} IN ({x}, {y})"),
                *("{c} NOT IN ({x}, {y})", "{c} > {x} AND {c} <= {y}", "{c} IS NULL", "flag"),
                *("{l} IS NOT NULL", "list_contains({l}, {x})", "{x} IN {l}", "{l} @> [{x}, {y}]"),
                *("list_has_any({l}, [{x}])", "list_has_all({l}, query.{l})", "{l} && query.{l}"),
                *("{c} = query.{c}", "{c}::VARCHAR LIKE '%1%'", "flag = query.flag"),
            ]
        )
    )
    return form.format(c=draw(plain), l=draw(lists), x=draw(values), y=draw(values))


PREDICATES = st.recursive(
    conditions(),
    lambda inner: st.one_of(
        st.builds("NOT ({})".format, inner),
        st.builds("({}) {} ({})".format, inner, st.sampled_from(["AND", "AND", "OR"]), inner),
    ),
    max_leaves=3,
)


@pytest.fixture(scope="module")
def oracle():
    """Plain DuckDB, with every pair of a query and a row in one table."""
    database = duckdb.connect()
    database.sql("SET TimeZone = 'UTC'")
    database.register("b", BASE.append_column("r", pa.array(range(len(BASE)))))
    database.register("q", QUERIES.append_column("n", pa.array(range(len(QUERIES)))))
    database.sql("CREATE TABLE pairs AS SELECT b.*, q AS query FROM b, q ORDER BY n, r")

    def masks(text):
        found = database.sql(f"SELECT ({text}\n) IS TRUE FROM pairs").fetchall()
        return np.reshape(found, (len(QUERIES), len(BASE)))

    return masks


def holds(tree, columns, row):
    """The documented meaning of a clause, for one row: True, False or None."""
    test, *parts = tree
    if test in ("and", "or", "not"):
        found = [holds(part, columns, row) for part in parts]
        if test == "not":
            return None if found[0] is None else not found[0]
        decisive = test == "or"
        return decisive if decisive in found else None if None in found else not decisive
    column = columns[parts[0]]
    if test == "null":
        return bool(column["null"][row])
    if test == "in":
        return holds(["or", *(["=", parts[0], value] for value in parts[1])], columns, row)
    if column["null"][row] or parts[1] is None:
        return None
    value = np.array(
        parts[1], None if column["values"].dtype.kind == "U" else column["values"].dtype
    )
    if test == "has":
        return value in column["values"][column["starts"][row] : column["starts"][row + 1]]
    own = column["values"][row]
    signs = {"=": "eq", "<": "lt", "<=": "le", ">": "gt", ">=": "ge"}
    return test[0] == ">" if own != own else bool(getattr(operator, signs[test])(own, value))


def assert_as_duckdb(text, oracle):
    try:
        masks = oracle(text)
    except duckdb.Error:
        return None
    filters = from_where(DATASET, text)
    clauses, labels = filters.clauses(), filters.labels()
    trees = clauses and json.loads(json.dumps(clauses.trees, allow_nan=False))
    for mask, predicate in zip(masks, filters.of_query, strict=True):
        rows = np.flatnonzero(mask).tolist()
        assert filters.matches.rows(predicate).tolist() == rows, text
        assert filters.counts[predicate] == len(rows)
        if clauses:
            said = [r for r in range(len(BASE)) if holds(trees[predicate], clauses.columns, r)]
            assert said == rows, text
        if labels:
            owners = np.repeat(np.arange(len(BASE)), np.diff(labels.starts))
            assert owners[labels.values == labels.of_predicate[predicate]].tolist() == rows
    return filters


@settings(max_examples=120)
@given(text=PREDICATES)
def test_rows_labels_and_clauses_mean_what_duckdb_means(oracle, text):
    assert_as_duckdb(text, oracle)


@pytest.mark.parametrize(
    "text",
    [
        "NOT list_contains(tags, NULL)",
        "NOT list_has_all(tags, query.tags)",
        "big <= 9007199254740992e0",
        "single IN (0.1, 1e0)",
        "tiny IN ('1.4', 2.0)",
        "word = 'a' COLLATE nocase",
        "contains(word, 'a')",
        "day BETWEEN '1987-02-26 10:00' AND TIMESTAMP '1987-02-27'",
        "fine <= TIMESTAMP '1987-02-26'",
        "wide > 1 AND wide < 0",
        "len(list_filter(tags, lambda x: x > query.tiny)) > 0",
        "year(day) = 1987 -- a comment",
        "true",
    ],
)
def test_subtle_predicates(oracle, text):
    assert assert_as_duckdb(text, oracle)


def test_conjunctions_cost_no_scan_and_no_stored_rows(monkeypatch, tmp_path):
    monkeypatch.setattr(matching, "MOST_SCANNED", 0)
    lines = [
        f"{i % 3} IN tags AND wide BETWEEN {i / 100} AND 3 AND day >= DATE '1987-02-26' - {i}"
        for i in range(300)
    ]
    (tmp_path / "f").write_text("\n".join(lines))
    filters = from_file(dataset_of(BASE, count=300), tmp_path / "f")
    assert len(filters.matches) == 300
    assert len(filters.matches.pool) < 4 * len(BASE)
    with pytest.raises(InputError, match="need a scan"):
        from_where(DATASET, "word LIKE 'a%'")


def test_too_many_listed_rows_are_refused(monkeypatch):
    monkeypatch.setattr(matching, "MOST_LISTED", 10)
    with pytest.raises(InputError, match="too many to keep"):
        from_where(DATASET, "word <> 'a'")


def test_trees_and_labels():
    filters = from_where(DATASET, "2 > TINY AND 'a' IN words AND day IS NOT NULL AND big IN (1, 2)")
    tests = [["<", "tiny", 2], ["has", "words", "a"], ["not", ["null", "day"]]]
    assert filters.clauses().trees == [["and", *tests, ["in", "big", [1, 2]]]]
    assert all(a.dtype != object for c in filters.clauses().columns.values() for a in c.values())
    assert filters.labels() is None
    assert from_where(DATASET, "word = query.word").labels().column == "word"
    assert from_where(DATASET, "day < '1987-02-27'").clauses().trees == [["<", "day", "1987-02-27"]]
    assert from_where(DATASET, "word LIKE 'a%'").clauses() is None


def test_the_digest_names_the_rows_alone():
    same = ["tiny >= 1", "tiny::VARCHAR IN ('1', '2', '127')", "tiny > 0 AND (flag OR tiny > 0)"]
    texts = [*same, "tiny > 1", "tiny >= query.tiny"]
    digests = [filters_digest(from_where(DATASET, text)) for text in texts]
    assert len(set(digests[:3])) == 1
    assert len(set(digests)) == 3


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("yaer > 1", "no column 'yaer'"),
        ("word = query.tenant", "no column 'query.tenant'"),
        ("tiny = 'many'", "convert"),
        ("tiny + 1", "not true or false"),
        ("tags > 1", "Error"),
        ("tiny >", "one SQL expression"),
        ("", "one SQL expression"),
        ("flag) OR (true", "one SQL expression"),
        ("flag; SELECT 1", "more than one expression"),
        ("flag LIMIT 1", "more than one expression"),
        ("flag UNION SELECT 1", "more than one expression"),
        ("tiny IN (SELECT 1)", "subquery"),
        ("random() < 0.5", "more than the row"),
        ("moment < now()", "more than the row"),
        ("moment < ago(INTERVAL 1 DAY)", "more than the row"),
        ("day < current_date", "no column"),
        ("word = repeat('a', 2)", "memory"),
        ("replace(" * 7 + "word" + ", 'a', 'aa')" * 7 + " = ''", "memory"),
        ("word" + ".regexp_replace('.', 'abcde', 'g')" * 4 + " = ''", "memory"),
        ("replace(word, 'a', word) = ''", "memory"),
        ("hex(hex(hex(word))) = ''", "memory"),
        ("sum(tiny) > 1", "aggregate"),
        ("row_number() OVER () < 3", "window"),
        ("tiny = $1", "parameter"),
    ],
)
def test_a_bad_line_is_named_with_the_columns(tmp_path, text, cause):
    (tmp_path / "f").write_text("flag\n\n" + (text or ";") + "\nflag" * 4)
    with pytest.raises(InputError, match=rf"f, line 3: .*{cause}.*tiny \(int8\).*query.word"):
        from_file(DATASET, tmp_path / "f")


def test_text_may_be_tidied_by_many_replacements(oracle):
    assert_as_duckdb("replace(" * 9 + "word" + ", 'a', 'b')" * 9 + " = 'b'", oracle)


def test_the_database_reads_no_file_and_stays_locked(tmp_path):
    (tmp_path / "own.txt").write_text("text")
    database = Database(0)
    with pytest.raises(Refusal, match="disabled"):
        database._rows(f"FROM read_text('{tmp_path}/own.txt')")
    with pytest.raises(Refusal, match="locked"):
        database._rows("SET memory_limit = '1TB'")


def test_files_as_people_save_them(tmp_path):
    path, lines = tmp_path / "f", [f"tiny > {i} OR word = 'é'" for i in range(6)]
    path.write_text("\n".join(lines), "utf-8")
    clean = filters_digest(from_file(DATASET, path))
    path.write_bytes((";\r\n".join(lines) + "\r\n\r\n").encode("utf-8-sig"))
    assert filters_digest(from_file(DATASET, path)) == clean
    path.write_text("\n".join(lines[1:]), "utf-8")
    with pytest.raises(InputError, match="5 predicates and set has 6 queries"):
        from_file(DATASET, path)
    with pytest.raises(InputError, match="No such file"):
        from_file(DATASET, tmp_path / "absent")
    with pytest.raises(InputError, match="no attributes"):
        from_where(replace(DATASET, tables={}), "flag")


@given(seed=st.integers(0, 999), sizes=st.lists(st.sampled_from([0, 3, 40, 900]), min_size=1))
def test_spans_intersect_in_any_order(seed, sizes):
    rng = np.random.default_rng(seed)
    rising, stops = rng.random(len(sizes)) < 0.5, np.cumsum(sizes)
    parts = [rng.permutation(1000)[:size] for size in sizes]
    pool = np.concatenate([np.sort(p) if up else p for p, up in zip(parts, rising, strict=True)])
    matches = Matches(pool, np.c_[stops - sizes, stops], np.array([0, len(sizes)]), rising)
    assert matches.rows(0).tolist() == sorted(set.intersection(*map(set, parts)))
