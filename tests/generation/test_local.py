import pytest
import transformers
from PIL import Image
from sample_hits import hit, results

from mg2rag_pyg.errors import ModelError
from mg2rag_pyg.generation import answer, load_generator

FACT = hit("Mira Kovac was born in Zagreb.", "Mira Kovac")
QUESTION = "In which city was Mira Kovac born?"


@pytest.fixture(scope="module")
def default_model():
    return load_generator(max_tokens=12)


def test_the_default_model_reads_passages_and_keeps_control_tokens_as_text(default_model):
    markup = hit("The tags <image> and <end_of_utterance> mark turns.", "Markup")
    assert "Zagreb" in answer(results(FACT, markup, text=QUESTION), default_model).text


def test_the_default_model_sees_the_photo_as_one_tile(default_model):
    photo = Image.new("RGB", (640, 480), "red")
    assert (
        "red"
        in answer(results(text="What color is this?", photo=photo), default_model, budget=0).text.lower()
    )
    assert default_model.fits("Why?", 100) and not default_model.fits("Why?", 200)


def test_a_chat_model_without_vision():
    model = load_generator("HuggingFaceTB/SmolLM2-135M-Instruct", max_tokens=16)
    reply = answer(results(FACT, text=QUESTION, photo=Image.new("RGB", (8, 8))), model)
    assert "Zagreb" in reply.text
    assert reply.images == ()


def test_an_encoder_decoder_gets_no_more_than_its_context():
    model = load_generator("google/flan-t5-small")
    reply = answer(results(FACT, hit("Filler goes on and on. " * 200), text=QUESTION), model)
    assert (reply.text, reply.truncated) == ("Zagreb", False)
    assert 500 < len(model.tokenizer(reply.prompt).input_ids) <= 512
    model.max_tokens = 1
    assert answer(results(hit("It is in the north of Peru."), text="Where is it?"), model).truncated


def test_a_base_model_in_a_folder_leaves_room_for_its_answer(tmp_path, default_model):
    tokenizer = transformers.AutoTokenizer.from_pretrained(default_model.tokenizer.name_or_path)
    tokenizer.chat_template = None
    tokenizer.save_pretrained(tmp_path)
    transformers.set_seed(0)
    sizes = {"vocab_size": len(tokenizer), "n_positions": 96, "n_embd": 8, "n_layer": 1, "n_head": 1}
    transformers.GPT2LMHeadModel(transformers.GPT2Config(**sizes)).save_pretrained(tmp_path)
    reply = answer(results(hit("Filler goes on. " * 99)), load_generator(str(tmp_path), max_tokens=16))
    assert 70 < len(tokenizer(reply.prompt).input_ids) <= 80
    with pytest.raises(ModelError, match="no room"):
        load_generator(str(tmp_path), max_tokens=96)


def test_a_folder_without_a_model_is_an_error(tmp_path):
    with pytest.raises(ModelError, match="cannot load"):
        load_generator(str(tmp_path))
    transformers.T5Config().save_pretrained(tmp_path)
    with pytest.raises(ModelError, match="tokenizer's files are missing"):
        load_generator(str(tmp_path))
