from xml.etree import ElementTree

from browser import MARKUP, PHONE, boxes, chromium, select
from fakes import picture
from sample_hits import hit, results

from mg2rag_pyg.documents import Query
from mg2rag_pyg.evaluation.dataset import Dataset, Question
from mg2rag_pyg.evaluation.page import render
from mg2rag_pyg.evaluation.plot import recall_plot
from mg2rag_pyg.evaluation.report import Audit, Report, Run


def test_the_page_has_the_table_the_plot_and_the_disagreements(tmp_path):
    queries = [Query("Both?", id="1"), Query(MARKUP, picture("red"), "2"), Query("Dense only?", id="3")]
    dataset = Dataset(MARKUP, [Question(query, {"id-Gold": 1}) for query in queries], list)
    right, wrong, ms = results(hit("Text.", "Gold")), results(hit("Text.", "Other")), {"batched": 1.0}
    runs = {
        "dense": Run({}, [right, results(*wrong, *right), right], latency=ms),
        MARKUP: Run({}, [right, right, wrong], latency=ms),
    }
    report = Report(dataset, runs, (1, 5), 0, Audit(), ms, {}, {})
    with chromium(tmp_path) as show:
        page = show(render(report, lambda question: [hit("The evidence.", "Gold")]))
        cells = [cell.text for cell in select(page, "#figures td:nth-child(-n+2)")]
        assert cells == [MARKUP, "66.7", "dense", "66.7"]
        assert [cell.text for cell in select(page, "#wins td + td")] == ["1 – 1", "0 – 1"]
        for toggle in select(page, "summary"):
            toggle.click()
        assert [p.text for p in select(page, ".question p[dir]")] == [MARKUP, "Dense only?"]
        assert [p.text for p in select(page, ".evidence p[dir]")] == ["The evidence."] * 2
        assert [item.text for item in select(page, "li.gold")] == ["Gold"] * 3
        assert [bool(image.get_property("naturalWidth")) for image in select(page, "img")] == [True, True]
        table = select(page, "#figures")[0]
        assert table.get_property("scrollWidth") == table.get_property("clientWidth")
        assert page.get_log("browser") == []

        page = show(render(report, lambda question: []), PHONE)
        page.execute_script("figures.scrollLeft = 1000")
        assert page.execute_script("return figures.scrollLeft") > 20
        assert boxes(page, "#figures td")[0]["left"] >= boxes(page, "#figures")[0]["left"]


def test_tied_curves_do_not_hide_each_other():
    svg = ElementTree.fromstring(recall_plot({"a": [0.5, 1], "b": [0.5, 1]}))
    dots = [(dot.get("cx"), dot.get("cy")) for dot in svg.findall("{*}circle")]
    assert len(set(dots)) == len(dots) == 4
