from dataclasses import replace

import pytest
from PIL import Image
from sample_hits import hit, image, results, two_hops

from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.generation import NOTHING_FOUND, Generator, answer, check_options, load_generator, prompt_text
from mg2rag_pyg.retrieval.hits import Step


class Recorder(Generator):
    def __init__(self, vision=True, context=10**9):
        self.vision, self.context = vision, context

    def generate(self, prompt, images):
        self.prompt, self.images = prompt, images
        return " Zagreb\n"

    def fits(self, prompt, num_images):
        return len(prompt) + 100 * num_images <= self.context


def test_the_answer_holds_what_the_model_saw(tmp_path):
    found, model = two_hops(tmp_path), Recorder()
    reply = answer(found, model)
    assert (str(reply), reply.query, reply.prompt) == ("Zagreb", found.query, model.prompt)
    assert reply.passages == tuple(found)
    assert all(passage.text in model.prompt for passage in found)
    assert reply.images == (tmp_path / "red.png",)
    assert [seen.getpixel((0, 0)) for seen in model.images] == [(255, 0, 0)]


def test_training_can_rebuild_the_prompt():
    reply = answer(results(hit("First.", "A"), hit("Second.", "B"), text="Why?"), Recorder())
    assert reply.prompt == prompt_text("Why?", ["A\nFirst.", "B\nSecond."])


def test_chains_can_be_left_out(tmp_path):
    assert "Blue Harbour -> Mira Kovac" in answer(two_hops(tmp_path), Recorder()).prompt
    reply = answer(two_hops(tmp_path), Recorder(), chains=False)
    assert "->" not in reply.prompt
    assert not any(passage.chain for passage in reply.passages)


def test_a_linking_sentence_reaches_the_model_once_and_whole():
    sentence = f"It was {'very ' * 60}late when Mira came."
    chain = [Step("chunk", "A"), Step("sentence", sentence), Step("entity", "Mira"), Step("chunk", "B")]
    first, second = hit(sentence, "A"), hit("Born in Zagreb.", "B", chain=chain)
    for found in results(first, second), results(second):
        assert answer(found, Recorder()).prompt.count(sentence) == 1


@pytest.mark.parametrize("limit", ["budget", "context"])
def test_the_passage_that_overflows_is_cut_around_its_sentence(limit):
    long = hit(
        "Filler text. " * 100 + "The key fact. " + "More filler. " * 100, "B", sentence="The key fact."
    )
    found = results(hit("Short.", "A"), long, hit("Never reached.", "C"))
    bare = len(prompt_text(found.query.text))
    model, options = (
        (Recorder(), {"budget": 300}) if limit == "budget" else (Recorder(context=bare + 300), {})
    )
    reply = answer(found, model, **options)
    first, cut = reply.passages
    assert len(reply.prompt) == bare + 300
    assert first == found[0]
    assert cut.text in reply.prompt
    assert cut.text[slice(*cut.sentence)] == "The key fact."
    assert long.text[cut.position.start - 100 : cut.position.end - 100] == cut.text
    assert reply.results is found


def test_no_budget_means_no_passages(tmp_path):
    reply = answer(two_hops(tmp_path), Recorder(), budget=0)
    assert (reply.passages, reply.images, reply.prompt) == ((), (), prompt_text(reply.query.text))


def test_the_photo_comes_first_and_no_image_twice(tmp_path):
    red, blue, green = (image(tmp_path, colour) for colour in ("red", "blue", "green"))
    photo, model = Image.new("RGB", (4000, 2000)), Recorder()
    hits = [hit("Text.", images=images) for images in ([red], [red], [red, blue], [green])]
    reply = answer(results(*hits, photo=photo), model, max_images=3)
    assert reply.images == (photo, red.path, blue.path)
    assert [passage.images for passage in reply.passages] == [(red,), (), (blue,), ()]
    assert (model.images[0].size, photo.size) == ((1024, 512), (4000, 2000))


@pytest.mark.parametrize(("vision", "max_images"), [(False, 3), (True, 0)])
def test_a_text_only_model_gets_no_image(tmp_path, vision, max_images):
    found = results(*two_hops(tmp_path), photo=Image.new("RGB", (8, 8)))
    reply = answer(found, model := Recorder(vision), max_images=max_images)
    assert not reply.images and not model.images and "image" not in reply.prompt.lower()


@pytest.mark.parametrize(
    ("reply", "text"),
    [
        ("<think>Split?\nNo.</think>\nZagreb", "Zagreb"),
        ("Split? No.\n</think>\nZagreb", "Zagreb"),
        ("Between <think> and </think>", "Between <think> and </think>"),
    ],
)
def test_reasoning_is_kept_apart_from_the_answer(reply, text):
    said = answer(results(hit("Text.")), lambda prompt, images: reply)
    assert (said.text, said.reply) == (text, reply)


def test_with_no_hits_no_model_is_loaded_or_asked():
    said = answer(results(), "./no-such-model")
    assert (said.text, said.passages, said.reply) == (NOTHING_FOUND, (), "")
    assert answer(results(), Recorder(), budget=0).text == "Zagreb"


def test_a_page_is_shown_in_place_of_its_figures(tmp_path):
    figure, page = image(tmp_path, "red"), replace(image(tmp_path, "blue"), name="page 3")
    hits = [hit(text, images=[figure, page], page=3) for text in ("Top.", "Bottom.")]
    assert answer(results(*hits), Recorder()).images == (page.path,)


@pytest.mark.parametrize(
    "function",
    [lambda *_: " ", lambda *_: None, lambda *_: "<think>out of tok", lambda *_: 1 / 0],
    ids=["blank", "none", "only reasoning", "raises"],
)
def test_no_reply_is_an_error(function):
    with pytest.raises(ModelError):
        answer(results(hit("Text.")), function)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: answer(results(text=" ", photo=Image.new("RGB", (8, 8))), Recorder()), "question in words"),
        (lambda: answer(results(hit("Text."), text="x" * 500), Recorder(context=200)), "too long"),
        (lambda: answer(results(), Recorder(), budget=-1), "negative"),
        (lambda: answer(results(hit("Text. " * 50)), Recorder(), budget=9), "no passage fits"),
        (lambda: check_options({"budjet": 9}), "unknown option 'budjet'"),
        (lambda: load_generator(max_tokens=0), "max_tokens"),
        (lambda: load_generator(timeout=3), "--server"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_a_picture_that_was_deleted_after_the_search_is_left_out(tmp_path):
    found = two_hops(tmp_path)
    found[1].images[0].path.unlink()
    assert answer(found, Recorder()).images == ()
