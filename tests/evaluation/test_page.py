from browser import MARKUP, chromium, select
from fakes import picture
from sample_hits import hit, results

from mg2rag_pyg.documents import Query
from mg2rag_pyg.evaluation.dataset import Dataset, Question
from mg2rag_pyg.evaluation.page import render
from mg2rag_pyg.evaluation.report import Audit, Report, Run


def test_the_page_has_the_table_the_plot_and_the_disagreements(tmp_path):
    queries = [Query("Both?", id="1"), Query(MARKUP, picture("red"), "2"), Query("Dense only?", id="3")]
    dataset = Dataset(MARKUP, [Question(query, {"id-Gold": 1}) for query in queries], list)
    right, wrong, ms = results(hit("Text.", "Gold")), results(hit("Text.", "Other")), {"batched": 1.0}
    runs = {
        "dense": Run({}, [right, wrong, right], latency=ms),
        MARKUP: Run({}, [right, right, wrong], latency=ms),
    }
    with chromium(tmp_path) as show:
        page = show(render(Report(dataset, runs, (1, 5), 0, Audit(), ms, {}, {})))
        assert [cell.text for cell in select(page, "td:nth-child(-n+2)")] == ["dense", "66.7", MARKUP, "66.7"]
        for toggle in select(page, "summary"):
            toggle.click()
        assert [p.text for p in select(page, ".case p[dir]")] == [MARKUP, "Dense only?"]
        assert [item.text for item in select(page, ".gold")] == ["Gold", "Gold"]
        assert [bool(image.get_property("naturalWidth")) for image in select(page, "img")] == [True, True]
        assert page.get_log("browser") == []
