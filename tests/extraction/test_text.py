"""sentence-transformers models: their towers, widths, precision, prefixes and identity."""

import json
import shutil

import pytest
import tiny_models as tiny
import torch
from corpus import DOCUMENTS, build, reopen
from sentence_transformers import SentenceTransformer
from torch.nn.functional import normalize

from mg2rag_pyg.errors import ModelError
from mg2rag_pyg.extraction.backends.text import SentenceEncoder
from mg2rag_pyg.extraction.config import TextConfig
from mg2rag_pyg.extraction.models import check_same
from mg2rag_pyg.settings import bundled

TEXTS = ["ada", "a longer one", "b c"]


def load(folder, dtype=torch.float32):
    return SentenceEncoder.load(TextConfig(model=str(folder)), torch.device("cpu"), dtype, trust=False)


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def assert_librarys_vectors(encoder):
    for query, encode in (True, encoder.model.encode_query), (False, encoder.model.encode_document):
        expected = normalize(encode(TEXTS, convert_to_tensor=True), dim=1)
        torch.testing.assert_close(encoder.embed(TEXTS, query), expected)


def test_a_router_embeds_queries_and_passages_with_their_own_towers(tmp_path):
    encoder = load(tiny.router(tmp_path))
    assert_librarys_vectors(encoder)
    assert not torch.allclose(encoder.embed(TEXTS, query=True), encoder.embed(TEXTS), atol=0.1)
    assert encoder.max_tokens == 62  # the document tower's, though the query tower has no limit


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_truncate_dim_cuts_every_vector(tmp_path, pooling):
    model = SentenceTransformer(tiny.sentence_model(tmp_path, pooling), truncate_dim=8, device="cpu")
    encoder = SentenceEncoder.wrap(model, None)
    assert_librarys_vectors(encoder)
    assert [v.shape for v in encoder.embed_passages(["ab. cd."], [[(0, 3), (4, 7)]])] == [(1, 8), (2, 8)]


@pytest.mark.parametrize("pooling", ["mean", "cls"])
def test_passages_take_the_lower_precision_and_queries_do_not(tmp_path, pooling):
    encoder, seen = load(tiny.sentence_model(tmp_path, pooling), torch.bfloat16), []
    layer = encoder.model.transformers_model.encoder.layer[0].intermediate.dense
    layer.register_forward_hook(lambda module, inputs, output: seen.append(output.dtype))
    encoder.embed(["ada"])
    encoder.embed(["ada"], query=True)
    assert seen == [torch.bfloat16, torch.float32]


def test_e5_keeps_its_prefixes_in_a_folder_of_any_name(tmp_path, real_models):
    real_models.text.model.save(str(tmp_path / "mine"), create_model_card=False)
    expected = real_models.text.embed(TEXTS, query=True)
    torch.testing.assert_close(load(tmp_path / "mine").embed(TEXTS, query=True), expected, atol=1e-4, rtol=0)
    shutil.rmtree(tmp_path / "mine")


def test_the_model_card_reveals_another_e5(tmp_path):
    assert load(tiny.sentence_model(tmp_path)).query_prefix == ""
    (tmp_path / "README.md").write_text('# Each input text should start with "query: " or "passage: ".')
    assert (load(tmp_path).query_prefix, load(tmp_path).passage_prefix) == ("query: ", "passage: ")


@pytest.mark.parametrize(
    ("file", "changes", "message"),
    [
        ("1_Pooling/config.json", {"pooling_mode": "cls"}, "pooling=mean.*pooling=cls"),
        ("config_sentence_transformers.json", {"prompts": {"document": "text: "}}, "not with.*'text: '"),
        ("config_sentence_transformers.json", {"truncate_dim": 8}, "width=8"),
    ],
)
def test_an_index_refuses_the_same_weights_used_in_another_way(tmp_path, file, changes, message):
    build(DOCUMENTS, tmp_path / "index", config={"text": tiny.sentence_model(tmp_path / "model")}, text=None)
    edit(tmp_path / "model" / file, **changes)
    with pytest.raises(ModelError, match=message):
        reopen(tmp_path / "index", text=None).search("London")


def test_a_fingerprint_of_the_weights_alone_still_fits(real_models):
    recorded = {"name": "intfloat/e5-small-v2", "revision": None, "fingerprint": "652ff499b0139ad9"}
    shipped = json.loads((bundled("models") / "dualg/config.json").read_text())["encoders"]["text"]
    for other in recorded, shipped:
        check_same("text", other, real_models.text.identity, "an index")
        check_same("text", real_models.text.identity, other, "a checkpoint")
    with pytest.raises(ModelError, match="made with the text model"):
        check_same("text", recorded | {"fingerprint": "0" * 16}, real_models.text.identity, "an index")


def test_a_sentence_is_the_mean_of_its_own_tokens(tmp_path):
    encoder = load(tiny.sentence_model(tmp_path))
    passages, sentences = encoder.embed_passages(["a", "ab. c."], [[(0, 0)], [(0, 3), (4, 6)]])
    tokens = encoder.model.encode("ab. c.", output_value="token_embeddings")  # [CLS] a ##b . c . [SEP]
    expected = normalize(torch.stack([tokens.mean(0), tokens[1:4].mean(0), tokens[4:6].mean(0)]), dim=1)
    torch.testing.assert_close(torch.cat([passages[1:], sentences[1:]]), expected)
    assert torch.equal(sentences[0], passages[0])  # an empty one stands for its passage
