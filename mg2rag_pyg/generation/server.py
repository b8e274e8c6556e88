"""A model behind an OpenAI-compatible server, through the official client."""

import math
import os
import textwrap
from collections.abc import Sequence
from typing import Any
from urllib.parse import urlsplit

from PIL import Image

from ..errors import InputError, ModelError, require
from .generator import Generator, data_url


class ServerGenerator(Generator):
    """Sends to `server` and nowhere else: `OPENAI_BASE_URL` is ignored, and redirects are not followed.

    The key is `api_key`, else `MG2RAG_API_KEY`, else, for OpenAI's own server alone, `OPENAI_API_KEY`.
    A call that takes over `timeout` seconds, or meets 408, 409, 429 or 5xx, is retried with back-off.
    """

    def __init__(
        self,
        model: str,
        server: str,
        *,
        max_tokens: int,
        api_key: str | None = None,
        timeout: float = 120.0,
        retries: int = 2,
        concurrency: int = 4,
    ) -> None:
        if not (0 < timeout < math.inf and retries >= 0 and concurrency >= 1):
            raise InputError(
                f"need timeout > 0, retries ≥ 0, concurrency ≥ 1: {timeout=}, {retries=}, {concurrency=}"
            )
        host = _host(server)
        official = host == "api.openai.com" and server.startswith("https:")
        keys = (api_key, os.getenv("MG2RAG_API_KEY"), os.getenv("OPENAI_API_KEY") if official else None)
        self._key = next(filter(None, keys), "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError("the API key holds a line break or a character that is not ASCII")
        self.model, self.server, self.max_tokens, self.concurrency = model, server, max_tokens, concurrency
        self.name = f"{model} at {server}, {max_tokens} tokens"
        self._limits: dict[str, Any] = {"max_tokens": max_tokens, "temperature": 0}
        self._openai = openai = require("openai", "openai")
        account = dict.fromkeys(() if official else ("OpenAI-Organization", "OpenAI-Project"), openai.omit)
        loopback = host in ("localhost", "127.0.0.1", "::1")  # never through HTTP_PROXY
        self._client = openai.OpenAI(
            base_url=server,
            api_key=self._key or "none",
            timeout=timeout,
            max_retries=retries,
            default_headers=account,
            http_client=openai.DefaultHttpxClient(follow_redirects=False, trust_env=not loopback),
        )

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        parts = [{"type": "image_url", "image_url": {"url": data_url(image)}} for image in images]
        try:
            reply = self._request([*parts, {"type": "text", "text": prompt}] if parts else prompt)
        except self._openai.APITimeoutError:
            raise ModelError(
                f"{self.server} did not answer in {self._client.timeout:g} s (--timeout)"
            ) from None
        except self._openai.APIConnectionError as error:
            raise ModelError(f"cannot reach {self.server}: {error.__cause__ or error}") from None
        except self._openai.APIStatusError as error:
            raise ModelError(
                self._status_error(error.status_code, error.response.text, bool(images))
            ) from None
        except ValueError:  # the body is not JSON
            reply = None
        return self._content(reply)

    def _content(self, reply: Any) -> str:
        """The text of a whole answer. Anything else that can come with status 200 is an error."""
        try:
            if error := getattr(reply, "error", None) or getattr(reply.choices[0], "error", None):
                raise ModelError(f"{self.server} reported an error: {self._quoted(str(error))}")
            message, reason = reply.choices[0].message, reply.choices[0].finish_reason
            text, refusal = message.content or "", message.refusal
        except (AttributeError, LookupError, TypeError):
            raise ModelError(f"{self.server} sent no chat completion: does its URL end in /v1?") from None
        if refusal or reason == "content_filter":
            raise ModelError(f"{self.model} refused to answer: {self._quoted(str(refusal or reason))}")
        if reason == "length":
            raise ModelError(f"the reply was cut off at {self.max_tokens} tokens: raise --max-tokens")
        return text

    def _request(self, content: Any) -> Any:
        limits = self._limits
        messages = [{"role": "user", "content": content}]
        try:
            return self._client.chat.completions.create(model=self.model, messages=messages, **limits)
        except self._openai.BadRequestError as error:
            # Ollama knows only `max_tokens`. OpenAI's reasoning models refuse it, and any temperature.
            if error.param not in limits or "max_tokens" not in limits:
                raise
        self._limits = {"max_completion_tokens": self.max_tokens}
        return self._request(content)

    def _status_error(self, status: int, body: str, with_images: bool) -> str:
        hint = {
            400: "a text-only model needs --max-images 0" if with_images else "",
            401: "set MG2RAG_API_KEY",
            404: "check --model, and that the URL ends in /v1",
        }.get(status)
        return f"{self.server} answered {status}: {self._quoted(body)}" + (f" ({hint})" if hint else "")

    def _quoted(self, said: str) -> str:
        """The server's words as one short, printable line without the key."""
        said = said.replace(self._key, "***") if self._key else said
        return textwrap.shorten("".join(c if c.isprintable() else " " for c in said[:1000]), 300)


def _host(server: str) -> str:
    if "@" in server:  # it would be printed in messages and saved in reports
        raise InputError("the server's URL must not hold a password: set MG2RAG_API_KEY")
    try:
        url = urlsplit(server)
        if url.scheme in ("http", "https") and url.hostname and url.port != 0 and server.isprintable():
            return url.hostname
    except ValueError:
        pass
    raise InputError(f"the server must be a URL such as http://localhost:8000/v1, not {server!r}")
