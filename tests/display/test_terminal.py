import json

import pytest
from PIL import Image
from sample_hits import hit, results, two_hops

from mg2rag_pyg.display import format_answer, format_results, to_json
from mg2rag_pyg.generation import answer
from mg2rag_pyg.retrieval.hits import Step


def test_a_hit_shows_its_place_sentence_regions_and_chain(tmp_path, monkeypatch):
    monkeypatch.setenv("COLUMNS", "100")
    assert format_results(two_hops(tmp_path)).splitlines()[3:] == [
        "    A direct match in meaning, not in words.",
        "",
        " 2. Mira Kovac  (0.25)",
        "    id-Mira Kovac · people.pdf · page 3 · Early life",
        "    She was born in Zagreb.",
        "    image: red.png (Kestrel)",
        "    via: [chunk] Blue Harbour → [entity] Mira Kovac → [chunk] Mira Kovac",
    ]
    assert format_results(results()) == "No hits."


@pytest.mark.parametrize("name", ["Mira Kovac", "mira kovac", "Kovac, Mira"])
def test_a_sentence_on_a_chain_keeps_the_linking_name(name):
    sentence = f"It was {'very ' * 60}late when Mira Kovac came, and {'then ' * 60}left."
    chain = [Step("sentence", sentence), Step("entity", name), Step("chunk", "Title", relation="cites")]
    shown = " ".join(format_results([hit("Text.", chain=chain)]).split())
    assert "late when Mira Kovac" in shown and shown.endswith("→ (cites) [chunk] Title")
    assert (sentence in shown) == ("," in name)


def test_direction_marks_leave_no_trace():
    assert format_results([hit("في \u2066Zagreb\u2069 \u202bهنا\u202c")]).endswith("في Zagreb هنا")


def test_no_text_controls_the_terminal():
    text = "東京\x1b[2J\r\x9b\x07\u202e\udc80\n 9. Forged"
    found = results(hit(text, text, source=text, heading=text, chain=[Step("entity", text)] * 2))
    assert not any(line.startswith(" 9.") for line in format_results(found).splitlines())
    shown = format_answer(answer(found, lambda *_: text))
    assert "東京" in shown
    assert shown.replace("\n", "").isprintable()


def test_json_is_plain_and_complete(tmp_path):
    found = results(*two_hops(tmp_path), photo=Image.new("RGB", (8, 8)))
    record = to_json(found)
    assert json.loads(json.dumps(record)) == record
    second = record["hits"][1]
    assert (second["position"]["page"], second["metadata"]) == (3, {"year": 1999})
    assert second["images"][0]["regions"][0]["box"] == [0.25, 0.5, 0.75, 1.0]
    assert [step["kind"] for step in second["chain"]] == ["chunk", "entity", "chunk"]
    answered = to_json(answer(found, lambda *_: "Zagreb"))
    assert (answered["answer"], answered["passages"]) == ("Zagreb", record["hits"])
    assert answered["images"] == ["<in memory>", str(tmp_path / "red.png")]
