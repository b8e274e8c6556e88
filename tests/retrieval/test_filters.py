"""What `where` and `ids` match."""

import argparse
import json
import operator
import random
from datetime import UTC, date, datetime
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest
from corpus import build

from mg2rag_pyg.cli.options import filters_from
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.errors import InputError
from mg2rag_pyg.retrieval.filters import Filters
from mg2rag_pyg.retrieval.metadata_column import Column

RECORDS = {
    "a": {"year": "2020", "team": "Ops", "release date": "2021-03-04", "price": "9.50", "code": "007"},
    "b": {
        "year": 2021,
        "Team": "Sales",
        "release date": "2021-03-04T23:30:00-05:00",
        "price": 10,
        "code": "7",
    },
    "c": {"year": "2022.0", "team": "ops", "release date": "2021/12/31", "price": "100", "open": "TRUE"},
    "d": {"year": "unknown", "tags": ["x", "y"], "by": {"name": "Zoë"}, "open": False, "version": "1.10"},
    "e": {"version": "1.1", "cost": "1,200", "account": "12345678901234567891", "tags": [], "note": None},
}


def filters_of(records):
    """One chunk a document."""
    columns = {
        "id": list(records),
        "metadata": [json.dumps(record) for record in records.values()],
        "chunks": pa.array([[{"start": 0}]] * len(records), pa.large_list(pa.struct({"start": pa.int32()}))),
    }
    return Filters(SimpleNamespace(rows=pa.record_batch(columns)))


def passing(where=None, ids=None, records=RECORDS):
    allowed = filters_of(records).allowed(where, ids)
    return "".join(id for id, passes in zip(records, allowed.tolist(), strict=True) if passes)


@pytest.mark.parametrize(
    ("where", "expected"),
    [
        ({"year": [2020, 2021]}, "ab"),
        ({"year": {"2021", "2022"}}, "bc"),
        ({"year": np.array([2020, 2022])}, "ac"),
        ({"year": range(2021, 10**12)}, "bc"),
        ({"year": {">": 2020, "<=": 2022}}, "bc"),
        ({"year": {"$gte": "2021"}, "price": {"lt": 50}}, "b"),
        ({"year": {"!=": 2020}}, "bcd"),
        ({"year": []}, ""),
        ({"Team": "Ops"}, "a"),
        ({"TEAM": ["Sales", "nobody"]}, "b"),
        ({"price": 9.5}, "a"),
        ({"price": {"<": "20"}}, "ab"),
        ({"code": "007"}, "a"),
        ({"code": 7}, "b"),
        ({"version": "1.10"}, "d"),
        ({"version": "1.100"}, ""),
        ({"price": "1e2"}, ""),
        ({"account": 12345678901234567890}, ""),
        ({"open": True}, "c"),
        ({"Release_Date": date(2021, 3, 4)}, "ab"),
        ({"releaseDate": "2021-03"}, "ab"),
        ({"release date": 2021}, "abc"),
        ({"release date": {"<=": "2021-03-04"}}, "ab"),
        ({"release date": {">": date(2021, 3, 4)}}, "c"),
        ({"release date": {">=": datetime(2021, 3, 5, tzinfo=UTC)}}, "bc"),
        ({"release date": {"<": 2022}}, "abc"),
        ({"tags": "y"}, "d"),
        ({"tags": {"!=": "y"}}, "e"),
        ({"by": {"name": "Zoë"}, "by.name": "Zoe\u0308"}, "d"),
        ({"note": None}, "e"),
        ({}, "abcde"),
        (lambda metadata: "tags" in metadata, "de"),
    ],
)
def test_where_matches_what_is_meant(where, expected):
    assert passing(where) == expected


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["Team=Ops"], "a"),
        (["year=2020", "year = 2021"], "ab"),
        (["year=[2020, 2022]"], "ac"),
        (["year>2020", "year<=2021"], "b"),
        (["year=2021..2022"], "bc"),
        (["release date=2021-01..2021-03"], "ab"),
        (["price=9.5"], "a"),
        (["open=false"], "d"),
        (["team!=Ops", "team!=ops"], "b"),
        (["version=1.10"], "d"),
        (["note=null"], "e"),
    ],
)
def test_the_command_lines_conditions(conditions, expected):
    assert passing(**filters_from(argparse.Namespace(where=conditions, ids=None))) == expected


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"where": {"yaer": 2020}}, "no document has the metadata 'yaer': try 'year'"),
        ({"where": {"year": {"=>": 2020}}}, "'=>' is not one of"),
        ({"where": {"year": {">": "soon"}}}, "a number, or a date"),
        ({"where": {"team": {">": 3}}}, "cannot compare team"),
        ({"where": {"cost": {">": 3}}}, "cannot compare cost"),
        ({"where": "year=2020"}, "mapping or a function"),
        ({"ids": ["a", "z"]}, "no document has the id 'z'"),
    ],
)
def test_what_cannot_match_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        passing(**options)


def test_comparisons_agree_with_pythons():
    rng = random.Random(0)
    signs = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "!=": operator.ne}
    for draw in (lambda: rng.randint(-8, 8) / 4, lambda: date(2020, rng.randint(1, 3), rng.randint(1, 4))):
        values = [draw() for _ in range(60)]
        filters = filters_of({str(n): {"v": str(value)} for n, value in enumerate(values)})
        for sign, compare in [*signs.items(), ("=", operator.eq)] * 5:
            bound = draw()
            assert filters.allowed({"v": {sign: bound}}, None).tolist() == [compare(v, bound) for v in values]


def test_a_set_is_looked_up_once(monkeypatch):
    filters, looked_up, equal = filters_of({str(n): {"user": f"u{n}"} for n in range(500)}), [], Column.equal
    monkeypatch.setattr(Column, "equal", lambda self, value: looked_up.append(value) or equal(self, value))
    users = [f"u{n}" for n in range(100)]
    assert filters.allowed({"user": users}, None).sum() == filters.allowed({"user": set(users)}, None).sum()
    assert len(looked_up) == 100
    users.pop()
    assert filters.allowed({"user": users}, None).sum() == 99


def test_the_rows_of_a_table(tmp_path):
    (tmp_path / "t.csv").write_text(
        "id,Text,Year,Team\n1,Pumps,2020,Ops\n2,Pumps,2021,Sales\n3,Pumps,2022,Ops"
    )
    index = build(read_documents(tmp_path / "t.csv"), tmp_path / "index")
    hits = index.search("pumps", where={"year": [2020, 2021], "Team": "Ops"}, ids=[1, 2])
    assert [hit.document_id for hit in hits] == ["1"]
