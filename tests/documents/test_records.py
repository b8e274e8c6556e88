import datetime
import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from mg2rag_pyg.documents import Query
from mg2rag_pyg.documents.files import read_documents
from mg2rag_pyg.documents.records import read_queries, read_records
from mg2rag_pyg.errors import InputError

ROWS = [
    {"_id": 1, "title": "Zoë", "text": 'She said "no",\nthen left.', "place": "Köln"},
    {"_id": 2, "title": None, "text": "東京; a city.", "place": None},
]
EXPECTED = [("1", "Zoë", ROWS[0]["text"], {"place": "Köln"}), ("2", "", ROWS[1]["text"], {})]
JSONL = "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in ROWS)
TABLE = '_id~title~text~place\n1~Zoë~"She said ""no"",\nthen left."~Köln\n2~~"東京; a city."~\n'
CSV = TABLE.replace("~", ",")
SAVED = {
    "plain.jsonl": JSONL,
    "windows.JSONL": "\ufeff\r\n" + JSONL.replace("\\n", "\\r\\n").replace("\n", "\r\n\r\n"),
    "nfd.jsonl": JSONL.replace("ë", "e\u0308").replace("ö", "o\u0308"),
    "pandas.jsonl": JSONL.replace('"_id": 1', '"ID": 1.0').replace('"title": null', '"Title": NaN'),
    "zipped.jsonl.gz": gzip.compress(JSONL.encode()),
    "array.json": json.dumps(ROWS, indent=2),
    "lines.json": JSONL,
    "wrapped.json": json.dumps({"version": 1, "documents": ROWS}),
    "by-id.json": json.dumps({row["_id"]: {k: v for k, v in row.items() if k != "_id"} for row in ROWS}),
    "plain.csv": CSV,
    "excel.csv": "\ufeffsep=;\r\n" + TABLE.replace("~", ";").replace("\n", "\r\n") + ";;;\r\n",
    "titled.csv": "Export of May,,,\n\n" + CSV.replace("_id,title,text,place", " ID, Title, TEXT, Place"),
    "joined.csv": CSV + CSV,
    "dated.csv": "Export,2031-04-03,,\nBy:,Ines,,\n" + CSV,
    "unicode.tsv": TABLE.replace("~", "\t").encode("utf-16"),
    "powershell.json": json.dumps(ROWS, ensure_ascii=False).encode("utf-16"),
    "plain.tsv": TABLE.replace("~", "\t"),
    "tabs.csv": TABLE.replace("~", "\t"),
}


def contents(path):
    return [(d.id, d.title, d.text, d.metadata) for d in read_documents(path)]


@pytest.mark.parametrize("name", SAVED)
def test_saved_variants_read_alike(write, name):
    assert contents(write(name, SAVED[name])) == EXPECTED


def test_parquet(tmp_path, png):
    path = tmp_path / "a.parquet"
    pq.write_table(pa.Table.from_pylist(ROWS), path)
    assert contents(path) == EXPECTED
    row = {"id": "a", "text": "x", "day": datetime.date(2020, 1, 2), "image": {"bytes": png(), "path": "a"}}
    pq.write_table(pa.Table.from_pylist([row]), path)
    (document,) = read_documents(path)
    assert (document.metadata, document.images) == ({"day": "2020-01-02"}, (png(),))


def test_quotes_in_a_scripts_tsv_are_characters(write):
    path = write("a.tsv", 'id\ttext\n1\t"Hi" she said\n2\t"never closed\n3\tlast\n')
    assert [row["text"] for _, row in read_records(path)] == ['"Hi" she said', '"never closed', "last"]


def test_one_column_is_not_split(write):
    path = write("a.csv", "question\nRed; or blue?\nWhy?\n")
    assert [query.text for query in read_queries(path)] == ["Red; or blue?", "Why?"]


def test_a_table_with_no_id_or_text(read):
    document = read("shop/stock.csv", "Name,Price\nTeapot,12\n")
    assert (document.id, document.text) == ("shop/stock.csv#1", "name: Teapot\n\nprice: 12")


def test_long_cells_and_empty_documents(read):
    assert len(read("a.csv", "id,text\na," + "x" * 200_000).text) == 200_000
    assert read("a.jsonl", '{"_id": "a", "title": "", "text": ""}').text == ""


@pytest.mark.parametrize(
    "cell", ["i/a.png|i\\b.png", '"[""i/a.png"", ""i/b.png""]"', "\"['i/a.png', 'i/b.png']\""]
)
def test_images_and_metadata_in_cells(write, read, png, cell):
    images = write("i/a.png", png()), write("i/b.png", png())
    document = read("a.csv", f'id,text,images,metadata\na,x,{cell},"{{""year"": 2020}}"\n')
    assert (document.images, document.metadata) == (images, {"year": 2020})


FIRST = '{"_id": "a", "text": "x"}\n'
BAD = [
    ("a.jsonl", FIRST + '\n{"_id": "b", "te', r"a\.jsonl, line 3: not valid JSON"),
    ("a.jsonl", FIRST + "7", "line 2: a record must be a JSON object"),
    ("a.jsonl", FIRST + '{"text": "y"}', "line 2: the record has no id"),
    ("a.jsonl", '{"text": "y"}\n' + FIRST, "line 1: the record has no id"),
    ("a.jsonl", FIRST + '{"_id": "b", "text": {}}', "line 2: .*text must be a string"),
    ("a.jsonl", FIRST + '{"_id": "a", "text": "y"}', r"'a' names different .*line 1 and .*line 2"),
    ("a.jsonl", '{"_id": "a", "images": ["gone.jpg"]}', r"line 1: no such image file: .*gone\.jpg"),
    ("a.jsonl", '{"_id": "a", "images": ["../x.jpg"]}', "line 1: .*outside the source folder"),
    ("a.jsonl", '{"_id": "äö"}\n'.encode() + b'{"_id": "\xe9"}', "line 2: not UTF-8"),
    ("a.jsonl", '{"text": "x", "text": "y"}', "line 1: the field 'text' is given twice"),
    ("a.jsonl", "\n", "holds no records"),
    ("a.jsonl.gz", gzip.compress(FIRST.encode())[:-9], r"a\.jsonl\.gz: .*ended"),
    ("a.json", '[\n{"_id": 1},\n]', "not valid JSON at line [23]"),
    ("a.csv", "id,text\n1,a\n2,b,c\n", "line 3: expected 2 cells, found 3"),
    ("a.csv", "id,text\n1,a\nTotal\n", "line 3: expected 2 cells, found 1"),
    ("a.csv", 'id,text\n1,"open\n2,b\n', "line 2: a quote is not closed"),
    ("a.csv", "id,text,Text\n1,a,b\n", "two columns are named 'text'"),
    ("a.tsv", "1\tno header\n2\tat all\n", "line 1: data, where"),
    ("a.parquet", "nothing of the kind", "not a readable Parquet"),
]


@pytest.mark.parametrize(("name", "content", "message"), BAD, ids=range(len(BAD)))
def test_bad_files_name_the_place(write, name, content, message):
    with pytest.raises(InputError, match=message):
        contents(write(name, content))


def test_queries(write, png):
    photo = write("q/p.png", png())
    path = write("q/q.jsonl", '{"_id": 1, "text": "Who?", "answers": []}\n{"id": "b", "image": "p.png"}\n')
    assert read_queries(path) == [Query("Who?", id="1"), Query(image=photo, id="b")]
    for line, message in [
        ('{"_id": "b", "text": " "}', "line 2: the query is empty"),
        ('{"_id": "b", "txt": "y"}', "line 2: .*found \\['txt'\\]"),
        ('{"_id": "a", "text": "y"}', "line 2: id 'a' .*line 1"),
    ]:
        with pytest.raises(InputError, match=message):
            read_queries(write("q.jsonl", FIRST + line))


@pytest.mark.parametrize(
    "text", ["d1\tRivers\nd2\tLakes\n", "rhine\tIt floods the plain each year.\nlake\tNo.\n"]
)
def test_a_first_record_is_not_taken_for_the_header(tmp_path, text):
    (path := tmp_path / "collection.tsv").write_text(text)
    with pytest.raises(InputError, match="line 1: data, where a row of column names is expected"):
        list(read_records(path))


@pytest.mark.parametrize(
    ("name", "content", "text", "metadata"),
    [
        ("a.csv", "id,text,\n1,x,urgent\n", "x", {"column 3": "urgent"}),
        ("a.csv", "text\nZoë\0 x\n", "Zoë", {}),
        ("a.csv", "Ship,,Load\nname,port,tons\nTern,Oban,4\n", "name: Tern", None),
        ("a.csv", ",text\n0,x\n", "x", {}),
        ("a.csv", "When,Say what you think of it.\n2031-04-03,Good\n", "when: 2031-04-03", None),
        (
            "a.csv",
            "text,image\nx,https://example.invalid/a.jpg\n",
            "x",
            {"image_urls": ["https://example.invalid/a.jpg"]},
        ),
        ("a.jsonl", '{"text": "", "content": "x", "body": "y"}', "x", {"body": "y"}),
        ("a.jsonl", '{"id": null, "page_content": "x"}', "x", {}),
        ("a.jsonl", '{"text": "x", "by": "a", "metadata": {"by": "b"}}', "x", {"record.by": "a", "by": "b"}),
        ("a.json", '{"body": "x", "tags": [{"id": 1}]}', "x", {"tags": [{"id": 1}]}),
        ("a.json", '{"name": "Tern", "crew": [{"name": "Ines"}]}', "name: Tern\n\ncrew: name: Ines", None),
        ("a.json", '{"by": "Ines", "posts": [{"text": "x"}]}', "x", {"collection": {"by": "Ines"}}),
    ],
)
def test_no_filled_field_is_dropped(read, name, content, text, metadata):
    document = read(name, content)
    assert document.text.startswith(text)
    assert metadata is None or document.metadata == metadata


def test_an_accent_far_into_a_windows_file(write):
    rows = "".join(f"{number},plain words\n" for number in range(9000))
    assert contents(write("a.csv", f"id,text\n{rows}x,Café\n".encode("cp1252")))[-1][2] == "Café"


def test_links_triples_and_aliases(read):
    fields = {"links": ["b", 7], "triples": [["Tern", "sails from", "Oban"]], "aliases": ["T1"]}
    cells = 'text,Links,triples,aliases\nx,b|7,"[[""Tern"", ""sails from"", ""Oban""]]",T1\n'
    for document in (read("a.jsonl", json.dumps({"text": "x", **fields})), read("a.csv", cells)):
        assert (document.links, document.aliases) == (("b", "7"), ("T1",))
        assert document.triples == (("Tern", "sails from", "Oban"),)


def test_fields_of_those_names_in_another_shape_are_ordinary(read):
    fields = {"links": ["https://example.invalid"], "triples": 3, "aliases": {"de": "T1"}}
    document = read("a.jsonl", json.dumps({"text": "x", **fields}))
    assert (document.links, document.triples, document.aliases, document.metadata) == ((), (), (), fields)


def test_an_image_in_a_bucket_is_no_error(read):
    assert read("a.csv", "text,image\nA mug,s3://shop/a.png\n").metadata == {
        "image_urls": ["s3://shop/a.png"]
    }


def test_an_articles_authors_are_no_records_though_they_have_ids(read):
    article = {"title": "Pumps", "abstract": "Dry.", "authors": [{"id": 1, "name": "Al"}, {"id": 2}]}
    assert read("a.json", json.dumps(article)).title == "Pumps"
