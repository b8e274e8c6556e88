import base64
import io
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image
from sample_hits import hit, results

from mg2rag_pyg.errors import InputError, ModelError
from mg2rag_pyg.generation import answer, load_generator


def completion(content, reason="stop", **more):
    message = {"role": "assistant", "content": content, **more}
    return 200, {"choices": [{"index": 0, "message": message, "finish_reason": reason}]}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.requests.append((self.path, self.headers, body))
        status, reply = self.server.script.pop(0) if self.server.script else completion("Zagreb")
        if status is None:
            self.server.done.wait()
            return
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Retry-After-Ms", "1")
        self.send_header("Location", f"{self.server.url}/elsewhere")
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def mock(monkeypatch):
    """A server that plays `script`, a list of (status, body), and then answers "Zagreb"."""
    monkeypatch.delenv("MG2RAG_API_KEY", raising=False)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.script, server.done = [], [], threading.Event()
        server.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.done.set()
        server.shutdown()


def ask(mock, photo=None, **options):
    return answer(results(hit("Text."), photo=photo), load_generator("m", server=mock.url, **options))


def test_the_request_holds_the_prompt_and_a_jpeg(mock):
    reply = ask(mock, Image.new("RGBA", (30, 20)))
    [(path, _, body)] = mock.requests
    picture, text = body["messages"][0]["content"]
    prefix, data = picture["image_url"]["url"].split(",")
    assert (reply.text, text["text"], path) == ("Zagreb", reply.prompt, "/v1/chat/completions")
    assert (body["model"], body["max_tokens"], body["temperature"]) == ("m", 1024, 0)
    assert prefix == "data:image/jpeg;base64"
    assert Image.open(io.BytesIO(base64.b64decode(data))).size == (30, 20)


def test_openai_settings_in_the_environment_do_not_reach_another_server(mock, monkeypatch):
    for name in "OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID":
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{mock.url}/elsewhere")
    ask(mock)
    monkeypatch.setenv("MG2RAG_API_KEY", "meant")
    ask(mock)
    (path, first, _), (_, second, _) = mock.requests
    assert path == "/v1/chat/completions"
    assert "private" not in str(first)
    assert second["Authorization"] == "Bearer meant"


def test_busy_and_slow_servers_are_tried_again(mock):
    mock.script = [(429, {}), (503, {})]
    assert ask(mock).text == "Zagreb"
    mock.script = [(None, None)] * 2
    with pytest.raises(ModelError, match=r"did not answer in 0\.3 s"):
        ask(mock, timeout=0.3, retries=1)
    assert len(mock.requests) == 5


def test_a_reasoning_model_gets_the_limit_that_it_accepts(mock):
    mock.script = [(400, {"error": {"message": "Unsupported parameter", "param": "max_tokens"}})]
    model = load_generator("m", server=mock.url)
    assert [model("Why?", []), model("How?", [])] == ["Zagreb"] * 2
    limits = [set(body) - {"model", "messages"} for *_, body in mock.requests]
    assert limits == [{"max_tokens", "temperature"}, {"max_completion_tokens"}, {"max_completion_tokens"}]


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        (completion(None), "empty"),
        (completion("It was in", "length"), "cut off at 1024 tokens"),
        (completion(None, refusal="Not that."), r"refused to answer: Not that\.$"),
        (completion("", "content_filter"), "refused to answer"),
        ((200, {"error": {"message": "no credit for hunter2"}}), r"reported an error.*no credit for \*\*\*"),
        ((200, {"choices": []}), "no chat completion"),
        ((200, b"<html>"), "no chat completion"),
        ((400, {"error": {"message": "no images"}}), "no images.*--max-images 0"),
        ((401, {"error": {"message": "bad key hunter2"}}), r"bad key \*\*\*.*MG2RAG_API_KEY"),
        ((307, {}), "307"),
    ],
)
def test_a_fault_is_one_clear_error(mock, fault, message):
    mock.script = [fault]
    with pytest.raises(ModelError, match=message):
        ask(mock, Image.new("RGB", (8, 8)), api_key="hunter2")
    assert len(mock.requests) == 1


def test_a_server_that_is_down():
    with socket.socket() as closed, pytest.raises(ModelError, match="cannot reach"):
        closed.bind(("127.0.0.1", 0))
        load_generator("m", server=f"http://127.0.0.1:{closed.getsockname()[1]}/v1", retries=0)("Why?", [])


def test_bad_settings_are_refused(mock):
    for server in "", mock.url.removeprefix("http://"), mock.url.replace("//", "//me:secret@"):
        with pytest.raises(InputError, match="URL") as error:
            load_generator("m", server=server)
        assert "secret" not in str(error.value)
    for options in {"model": None}, {"timeout": 0}, {"concurrency": 0}, {"api_key": "a\nb"}:
        with pytest.raises(InputError):
            load_generator(**{"model": "m", "server": mock.url} | options)
    assert not mock.requests
