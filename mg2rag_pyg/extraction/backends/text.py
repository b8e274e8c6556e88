"""The text space: any sentence-transformers model."""

import re
import sys
from collections import defaultdict
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from threading import Lock
from typing import Any

import torch
from torch import Tensor

from ...documents.chunking import Span
from ..config import TextConfig
from ..roles import TextEncoder, unit_rows
from ..runtime import fingerprint, hub_revision, in_batches, pretrained

_PAD_TO = 8  # a text's padded length depends on it alone, so its batch does not change its vector


class SentenceEncoder(TextEncoder):
    """With a mean-pooling model, sentence vectors are pooled from their passage's own forward pass.

    That takes a third of the time, and a sentence that starts with "She" knows who she is.
    """

    def __init__(self, model: Any, config: TextConfig, dtype: torch.dtype) -> None:
        self.model, self.dtype = model.eval(), dtype
        self.name, self.fingerprint = config.model, fingerprint(model)
        self.revision = hub_revision(config.model)
        self.prefix = _prefixes(model, config)
        layers = [type(layer).__name__ for layer in model if type(layer).__name__ != "Normalize"]
        self.pools = (
            layers == ["Transformer", "Pooling"]
            and model[1].pooling_mode == "mean"
            and model[1].include_prompt
        )
        from tokenizers import Tokenizer

        # A private copy with no padding or truncation state is safe to share between threads.
        self.tokenizer = Tokenizer.from_str(
            getattr(model.tokenizer, "backend_tokenizer", model.tokenizer).to_str()
        )
        self.tokenizer.no_padding()
        self.tokenizer.no_truncation()
        overhead = max(len(self.tokenizer.encode(prefix)) for prefix in self.prefix.values())
        self.max_tokens = int(min(model.max_seq_length, 512)) - overhead
        self._lock = Lock()

    @classmethod
    def load(
        cls, config: TextConfig, device: torch.device, dtype: torch.dtype, trust: bool
    ) -> "SentenceEncoder":
        with redirect_stdout(sys.stderr):  # under WANDB_MODE=offline, this import prints a notice
            from sentence_transformers import SentenceTransformer

        options = {
            "device": str(device),
            "trust_remote_code": trust,
            "model_kwargs": {"dtype": torch.float32},
        }
        return cls(pretrained(SentenceTransformer, config.model, **options), config, dtype)

    @classmethod
    def wrap(cls, model: Any, config: TextConfig | None) -> "SentenceEncoder":
        """A `SentenceTransformer` that the user loaded, in its own precision."""
        name = getattr(model.transformers_model, "name_or_path", "") or type(model).__name__
        return cls(model, (config or TextConfig()).model_copy(update={"model": name}), torch.float32)

    def count_tokens(self, texts: Sequence[str]) -> list[int]:
        return [
            len(tokens) for tokens in self.tokenizer.encode_batch_fast(list(texts), add_special_tokens=False)
        ]

    def encode(self, texts: Sequence[str], query: bool = False) -> Tensor:
        if self.pools:
            return self._pool(texts, [[] for _ in texts], query)[0]

        def run(rows: Sequence[int]) -> Tensor:
            options = {"batch_size": len(rows), "convert_to_tensor": True, "show_progress_bar": False}
            return self.model.encode([texts[row] for row in rows], prompt=self.prefix[query], **options).cpu()

        order = sorted(range(len(texts)), key=lambda row: -len(texts[row]))
        with self._lock:
            vectors = torch.cat(list(in_batches(run, order, 32 if self.model.device.type == "cpu" else 256)))
        return vectors[torch.tensor(order).argsort()]

    def embed_passages(self, texts: Sequence[str], spans: Sequence[Sequence[Span]]) -> tuple[Tensor, Tensor]:
        if not self.pools:
            return super().embed_passages(texts, spans)
        passages, sentences = self._pool(texts, spans, query=False)
        return unit_rows(passages, len(texts), self), unit_rows(sentences, sum(map(len, spans)), self)

    def _pool(
        self, texts: Sequence[str], spans: Sequence[Sequence[Span]], query: bool
    ) -> tuple[Tensor, Tensor]:
        """Mean token vectors over each text and each of its spans."""
        prefix = self.prefix[query]
        keys = [(text, tuple(own)) for text, own in zip(texts, spans, strict=True)]
        distinct = list(dict.fromkeys(keys))
        pooled, by_length = {}, defaultdict(list)
        limit = self.model.max_seq_length
        for key, tokens in zip(
            distinct, self.tokenizer.encode_batch([prefix + t for t, _ in distinct]), strict=True
        ):
            if len(tokens) > limit:  # a huge title: read it in pieces
                text, own = key
                pooled[key] = self.embed([text, *(text[a:b] for a, b in own)], query)
            else:
                by_length[min(len(tokens) + -len(tokens) % _PAD_TO, limit)].append((key, tokens))
        budget = 2048 if self.model.device.type == "cpu" else 65536
        for length, items in by_length.items():
            run = partial(self._forward, length=length, shift=len(prefix), query=query)
            for batch in in_batches(run, items, max(1, budget // length)):
                pooled.update(batch)
        return torch.stack([pooled[key][0] for key in keys]), torch.cat([pooled[key][1:] for key in keys])

    @torch.inference_mode()
    def _forward(self, items: Sequence[Any], length: int, shift: int, query: bool) -> dict[Any, Tensor]:
        """For each (key, tokens): the text's vector, then its spans'. Queries keep full precision."""
        device = self.model.device
        for _, tokens in items:
            tokens.pad(length, pad_id=self.model.tokenizer.pad_token_id or 0)
        ids = torch.tensor([tokens.ids for _, tokens in items], device=device)
        mask = torch.tensor([tokens.attention_mask for _, tokens in items])
        with torch.autocast(device.type, self.dtype, enabled=not query and self.dtype != torch.float32):
            hidden = self.model.transformers_model(input_ids=ids, attention_mask=mask.to(device))[0]
        pooled = {}
        for (key, tokens), states, real in zip(items, hidden.float().cpu(), mask, strict=True):
            members = real[None].bool()
            if key[1]:
                ends = torch.tensor([end for _, end in tokens.offsets]) - shift
                bounds = torch.tensor(key[1])
                inside = (ends > bounds[:, :1]) & (ends <= bounds[:, 1:])
                members = torch.cat([members, inside | members & ~inside.any(1, keepdim=True)])
            total = members.double() @ states.double()  # so that the number of threads is lost in float32
            pooled[key] = torch.nn.functional.normalize(total.float(), dim=1)
        return pooled


def _prefixes(model: Any, config: TextConfig) -> dict[bool, str]:
    """What goes before a query (True) and a passage (False): as configured, else as the model declares."""
    # The E5 models need these prefixes and do not declare them.
    e5 = bool(re.search(r"\be5-(small|base|large)(?!-instruct)", config.model))
    query = model.prompts.get("query") or "query: " * e5
    passage = model.prompts.get("document") or model.prompts.get("passage") or "passage: " * e5
    return {
        True: query if config.query_prefix is None else config.query_prefix,
        False: passage if config.passage_prefix is None else config.passage_prefix,
    }
