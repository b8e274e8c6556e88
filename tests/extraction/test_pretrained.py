import pytest
import transformers

from mg2rag_pyg import MG2RAGError
from mg2rag_pyg.extraction.runtime import pretrained


@pytest.mark.parametrize("config", ["T5Config", "BertConfig", "CLIPConfig", "LlamaConfig", "SiglipConfig"])
def test_a_model_without_tokenizer_files_gets_no_empty_tokenizer(tmp_path, config):
    getattr(transformers, config)().save_pretrained(tmp_path)
    with pytest.raises(MG2RAGError, match="cannot load"):
        pretrained(transformers.AutoTokenizer.from_pretrained, str(tmp_path))
