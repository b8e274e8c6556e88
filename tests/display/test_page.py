from dataclasses import replace
from itertools import combinations, product

import numpy as np
import pytest
from browser import DESKTOP, MARKUP, PHONE, boxes, chromium, point_at, press, select, texts
from corpus import build
from fakes import picture
from sample_hits import film_index, hit, image, results, two_hops
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.wait import WebDriverWait

from mg2rag_pyg.display.page import embed, render
from mg2rag_pyg.documents import Document
from mg2rag_pyg.generation import answer
from mg2rag_pyg.retrieval.hits import Copy, Position, RegionMatch, Step

LABELS = ".name:not(.quiet)"


@pytest.fixture(scope="module")
def show(tmp_path_factory):
    with chromium(tmp_path_factory.mktemp("browser")) as show:
        yield show


@pytest.fixture(scope="module")
def index(tmp_path_factory):
    return film_index(tmp_path_factory.mktemp("page"), Document(MARKUP, MARKUP, MARKUP))


@pytest.fixture(scope="module")
def crowded(tmp_path_factory):
    """Six hits with long names, which fill the subgraph."""
    names = [f"Alexandra{number} Featherstone" for number in range(60)]
    documents = [
        Document(name, " ".join(f"It met {other}." for other in names[3 * number : 3 * number + 20]), name)
        for number, name in enumerate(names[:12])
    ]
    return build(documents, tmp_path_factory.mktemp("crowded")).search(f"Who met {names[1]}?", 6)


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def test_the_page_shows_each_kind_of_evidence(show, tmp_path):
    page = show(render(results(*two_hops(tmp_path), photo=picture("blue"))))
    assert texts(page, "h1") == ["Where was the director born?"]
    assert select(page, ".photo")[0].get_property("naturalWidth") == 64
    assert texts(page, "mark") == ["Mira Kovac directed it.", "She was born in Zagreb."]
    assert texts(page, ".step bdi") == ["Blue Harbour", "Mira Kovac", "Mira Kovac"]
    frame, box = (select(page, selector)[0].rect for selector in ("figure svg", ".box"))
    shares = [(box["x"] - frame["x"]) / frame["width"], (box["y"] - frame["y"]) / frame["height"]]
    assert [*shares, box["width"] / frame["width"]] == pytest.approx([0.25, 0.5, 0.5], abs=0.02)
    assert texts(show(render(results())), "main p") == ["No hits."]


def test_an_answer_tells_seen_from_unseen_passages(show, tmp_path):
    reply = answer(two_hops(tmp_path), lambda *_: "Zagreb", budget=80)
    page = show(render(reply))
    assert texts(page, ".answer, pre, .unseen h2") == ["Zagreb", "Mira Kovac", reply.prompt]


def test_markup_stays_text_on_a_page_and_in_a_notebook(show, tmp_path):
    figure = replace(image(tmp_path, "red", MARKUP), name=MARKUP)
    marked = hit(
        MARKUP, MARKUP, images=[figure], chain=[Step(MARKUP, MARKUP, None, MARKUP)] * 2, heading=MARKUP
    )
    reply = answer(results(marked, text=MARKUP), lambda *_: MARKUP)
    for html in render(reply), reply._repr_html_():
        page = show(html)
        for frame in select(page, "iframe"):
            page.switch_to.frame(frame)
        assert texts(page, "h1, .answer, h2, mark") == [MARKUP] * 4
        assert not select(page, "#made") and page.execute_script("return window.ran") is None


def test_a_hit_shows_its_match_copies_page_and_own_steps(show, tmp_path):
    copy = Copy("old.pdf", "Draft", Position("", 0, 1, 9, ""))
    sheet = replace(image(tmp_path, "white", size=(700, 1000)), name="page 3", regions=())
    chain = [
        Step("chunk", "A"),
        Step("card", "Top shelf", relation="on"),
        Step("chunk", "B", relation="holds"),
    ]
    found = hit("Text.", images=[image(tmp_path, "red"), sheet], chain=chain, page=3)
    page = show(render(results(replace(found, match=0.4, copies=(copy,)))))
    assert texts(page, ".score") == ["score 0.25 · match 0.40"]
    assert texts(page, ".best-match")[0].startswith("Best match 0.40")
    assert texts(page, ".copies bdi") == ["Draft", "old.pdf", "page 9"]
    assert texts(page, "figcaption [title] > bdi") == ["page 3", "red.png"]
    assert texts(page, ".arrow") == ["on →", "holds →"]
    assert texts(page, ".step small") == ["chunk", "card", "chunk"] and len(select(page, ".card")) == 2


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_a_picture_enlarges_with_its_regions_named_in_full(show, tmp_path, width):
    name = "The common kestrel of the northern uplands"
    corner = RegionMatch(name, (0.9, 0.9, 1.0, 1.0), 0.9, None)
    figure = replace(image(tmp_path, "red", size=(900, 600)), regions=(corner,), box=(0, 0, 0.5, 0.5))
    page = show(render(results(hit("Text.", images=[figure]))), width)
    press(page, Keys.TAB)
    button = press(page, Keys.TAB)
    press(page, Keys.ENTER)
    (small, large), [caption] = boxes(page, ".picture"), boxes(page, "dialog .region bdi")
    assert large["width"] > 1.3 * small["width"] and large["bottom"] < caption["top"] < 800
    assert texts(page, "dialog .region bdi") == [name] and caption["right"] < width
    assert boxes(page, "dialog .best")[0]["width"] == pytest.approx(large["width"] / 2, abs=3)
    assert press(page, Keys.ESCAPE) == button and not select(page, "dialog[open]")


def test_each_paragraph_runs_in_its_own_direction(show):
    arabic = "ولدت في \u2066Zagreb (1960)\u2069 وهي مخرجة."
    page = show(render(results(hit(f"English first.\n{arabic}\nNo \u202eoverride.", sentence=arabic))))
    [mark], [text] = boxes(page, "mark"), boxes(page, ".text")
    assert mark["right"] == pytest.approx(text["right"], abs=1) and mark["left"] > text["left"] + 100
    assert texts(page, ".text") == [f"English first.\n{arabic}\nNo override."]


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_tab_visits_the_hits_in_order_then_the_graph_and_keys_still_scroll(show, crowded, width):
    page = show(render(answer(crowded, lambda *_: "Zagreb")), width)
    cards, nodes = select(page, ".hit"), select(page, ".node")
    assert [press(page, Keys.TAB) for _ in cards] == cards
    assert cards[-1].value_of_css_property("outline-style") == "solid"
    assert press(page, Keys.TAB).tag_name == "summary"
    assert [press(page, Keys.TAB) for _ in range(2)] == nodes[:2]
    assert [press(page, Keys.ENTER) for _ in range(2)] == [cards[1], nodes[1]]
    assert page.execute_script("return scrollY") > 0
    press(page, Keys.HOME)
    WebDriverWait(page, 10, 0.05).until(lambda _: page.execute_script("return scrollY") == 0)


@pytest.mark.parametrize("by", ["mouse", "keyboard"])
def test_a_second_hop_lights_its_chain_and_a_direct_hit_says_why(show, index, by):
    found = index.search("Who directed Blue Harbour?", 5)
    rank = [hit.document_id for hit in found].index("mira")
    page = show(render(found))
    assert not select(page, "#made")
    if by == "mouse":
        point_at(page, select(page, ".hit")[rank])
    else:
        press(page, Keys.TAB * (rank + 1))
    steps = [step.label for step in found[rank].chain if step.kind != "sentence"]
    assert steps[-3:] == ["Blue Harbour", "Mira Kovac", "Mira Kovac"]
    assert sorted(texts(page, LABELS)) == sorted(steps)
    assert len(select(page, ".node.near")) == len(select(page, ".edge.near")) + 1 == len(steps)
    assert texts(page, ".hit.passed h2") == ["Blue Harbour"]
    assert (
        texts(page, ".why p")[0]
        == "A direct match, which shares “directed”, “Blue”, “Harbour” with the query."
    )


@pytest.mark.parametrize("width", [DESKTOP, PHONE])
def test_labels_are_readable_and_never_collide(show, crowded, width):
    page, nodes = show(render(crowded), width), crowded.subgraph().nodes
    assert len(nodes) > 30 and page.execute_script("return document.documentElement.scrollWidth") <= width
    for number in None, *range(12):
        if number is not None:
            page.execute_script(f"document.querySelectorAll('.node')[{number}].focus()")
        labels, [frame] = boxes(page, LABELS), boxes(page, "#graph")
        assert len(labels) >= (8 if number is None else len(nodes[number].chain) or 2)
        assert all(box["height"] >= 12 for box in labels)
        assert all(frame["left"] <= box["left"] and box["right"] <= frame["right"] for box in labels)
        assert not any(overlap(*pair) for pair in combinations(labels, 2))
        assert not any(overlap(*pair) for pair in product(labels, boxes(page, ".node.near")))


def test_nodes_are_sized_as_the_legend_says_and_can_be_dragged(show, index):
    found = index.search("Who directed Blue Harbour?", 5)
    page, nodes = show(render(found)), found.subgraph().nodes
    radii = [box["width"] for box in boxes(page, ".node circle")]
    of_hits, of_others = radii[: len(found)], radii[len(found) :]
    assert of_hits == pytest.approx(sorted(of_hits, reverse=True), abs=0.01) and of_hits[0] > of_hits[-1]
    assert np.argmax(of_others) == np.argmax([node.score for node in nodes[len(found) :]])
    assert "contextual: a chunk names it" in texts(page, ".legend")[1]

    [first] = select(page, '[data-hit="0"] circle')
    before, edges = first.rect["x"], boxes(page, ".edge")
    ActionChains(page, duration=0).drag_and_drop_by_offset(first, 30, 0).perform()
    assert first.rect["x"] == pytest.approx(before + 30, abs=2) and boxes(page, ".edge") != edges
    first.click()
    assert page.switch_to.active_element == select(page, ".hit")[0]


def test_the_script_runs_in_a_notebook_frame(show, index):
    page = show(embed(index.search("Who directed Blue Harbour?", 3)))
    page.switch_to.frame(0)
    select(page, ".trace")[0].click()
    assert texts(page, ".hit.near h2") == ["Blue Harbour"]
