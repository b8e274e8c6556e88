from dataclasses import replace

import pytest
from browser import MARKUP, chromium, select
from fakes import picture
from sample_hits import film_index, hit, image, results, two_hops
from selenium.webdriver import ActionChains

from mg2rag_pyg.display.page import embed, render
from mg2rag_pyg.documents import Document
from mg2rag_pyg.generation import answer
from mg2rag_pyg.retrieval.hits import Step


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as show:
        yield show


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return film_index(tmp_path_factory.mktemp("page"), Document(MARKUP, MARKUP, MARKUP))


def texts(page, selector):
    return [element.get_attribute("textContent") for element in select(page, selector)]


def test_the_page_shows_each_kind_of_evidence(show, tmp_path):
    page = show(render(results(*two_hops(tmp_path), photo=picture("blue"))))
    assert texts(page, "h1") == ["Where was the director born?"]
    assert select(page, ".photo")[0].get_property("naturalWidth") == 64
    assert texts(page, "mark") == ["Mira Kovac directed it.", "She was born in Zagreb."]
    assert texts(page, ".step bdi") == ["Blue Harbour", "Mira Kovac", "Mira Kovac"]
    frame, box = (select(page, selector)[0].rect for selector in ("figure svg", ".region rect"))
    shares = [(box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]]
    assert [*shares, box["width"] / frame["width"]] == pytest.approx([0.25, 0.5, 0.5], abs=0.02)
    assert texts(show(render(results())), "main p") == ["No hits."]


def test_an_answer_tells_seen_from_unseen_passages(show, tmp_path):
    reply = answer(two_hops(tmp_path), lambda *_: "Zagreb", budget=80)
    page = show(render(reply))
    assert texts(page, ".answer, pre, .unseen h2") == ["Zagreb", reply.prompt, "Mira Kovac"]


def test_markup_stays_text_on_a_page_and_in_a_notebook(show, tmp_path):
    figure = replace(image(tmp_path, "red", MARKUP), name=MARKUP)
    marked = hit(MARKUP, MARKUP, images=[figure], chain=[Step("entity", MARKUP)] * 2, heading=MARKUP)
    reply = answer(results(marked, text=MARKUP), lambda *_: MARKUP)
    for html in render(reply), reply._repr_html_():
        page = show(html)
        for frame in select(page, "iframe"):
            page.switch_to.frame(frame)
        assert texts(page, "h1, .answer, h2, mark") == [MARKUP] * 4
        assert not select(page, "#made") and page.execute_script("return window.ran") is None


def test_the_subgraph_is_sized_by_score_and_answers_the_pointer(show, index):
    found = index.search("Who directed Blue Harbour?", 5)
    page, nodes = show(render(found)), found.subgraph().nodes
    assert not select(page, "#made")
    radii = [float(circle.get_attribute("r")) for circle in select(page, ".node circle")]
    by_score = sorted((n.score, r) for n, r in zip(nodes, radii[::-1], strict=True) if n.kind == "entity")
    assert by_score[0][1] < by_score[-1][1]
    assert sorted(texts(page, ".number")) == [str(rank + 1) for rank in range(len(found))]

    [first] = select(page, '[data-hit="0"] circle')
    ActionChains(page, duration=0).move_to_element(first).perform()
    assert texts(page, ".hit.near h2") == ["Blue Harbour"]
    assert 1 < len(select(page, ".node.near")) < len(nodes)
    before, edge = first.rect["x"], select(page, ".edge.near")[0]
    ends = edge.get_attribute("outerHTML")
    ActionChains(page, duration=0).drag_and_drop_by_offset(first, 30, 0).perform()
    assert first.rect["x"] == pytest.approx(before + 30, abs=2)
    assert edge.get_attribute("outerHTML") != ends


def test_the_script_runs_in_a_notebook_frame(show, index):
    page = show(embed(index.search("Who directed Blue Harbour?", 3)))
    page.switch_to.frame(0)
    assert page.execute_script("return document.querySelector('.node').onpointerdown !== null")
