import random
from types import SimpleNamespace

import numpy as np
import pytest
import pytrec_eval
from scipy import stats

from mg2rag_pyg.evaluation import Passage
from mg2rag_pyg.evaluation.metrics import score_passages, score_ranking
from mg2rag_pyg.evaluation.significance import bootstrap_interval, paired_p_value


@pytest.mark.parametrize("k", [1, 3, 10, 50])
def test_metrics_equal_trec_eval(k):
    rng, ids = random.Random(k), [f"d{i}" for i in range(30)]
    for _ in range(200):
        gold = {id: rng.randint(1, 3) for id in rng.sample(ids, rng.randint(1, 6))}
        ranking = rng.sample(ids, rng.randint(1, 20))
        judge = pytrec_eval.RelevanceEvaluator(
            {"q": gold}, {f"recall.{k}", f"success.{k}", f"ndcg_cut.{k}", "recip_rank"}
        )
        theirs = judge.evaluate({"q": {id: -float(rank) for rank, id in enumerate(ranking)}})["q"]
        assert score_ranking(ranking, gold, [k]) == pytest.approx(
            {
                f"recall@{k}": theirs[f"recall_{k}"],
                f"hit@{k}": theirs[f"success_{k}"],
                f"all@{k}": float(theirs[f"recall_{k}"] == 1),
                f"mrr@{k}": theirs["recip_rank"] * theirs[f"success_{k}"],
                f"ndcg@{k}": theirs[f"ndcg_cut_{k}"],
            }
        )


def test_no_hits_score_zero():
    assert set(score_ranking([], {"a": 1}, [1, 5]).values()) == {0}


def test_a_passage_needs_its_document_and_its_midpoint():
    def hit(id, start, end):
        return SimpleNamespace(document_id=id, position=SimpleNamespace(start=start, end=end))

    hits = [hit("b", 0, 200), hit("a", 0, 100), hit("a", 100, 200)]
    scores = score_passages(hits, [Passage("a", 900, 950), Passage("a", 90, 110)], [1, 2, 3])
    assert scores == {"passage@1": 0, "passage@2": 0, "passage@3": 1}
    assert score_passages(hits, [Passage("a", 0, 900)], [2]) == {"passage@2": 1}  # inside a long section


def test_interval_equals_scipy():
    scores = np.random.default_rng(0).random((300, 2)) ** [1, 4]
    theirs = stats.bootstrap((scores,), np.mean, method="percentile", rng=1).confidence_interval
    np.testing.assert_allclose(bootstrap_interval(scores), theirs, atol=0.002)
    np.testing.assert_array_equal(bootstrap_interval(scores, 5), bootstrap_interval(scores, 5))


def test_p_value_equals_the_exact_test():
    differences = np.random.default_rng(0).normal([0, 0.5, 2], size=(12, 3))
    exact = stats.permutation_test((differences,), np.mean, permutation_type="samples").pvalue
    np.testing.assert_allclose(paired_p_value(differences), exact, atol=0.015)
    assert paired_p_value(np.zeros((5, 1))) == 1
