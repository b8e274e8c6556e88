"""Vectors of texts and of their sentences, as means of the token vectors from one forward pass."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from itertools import accumulate, pairwise
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from ...documents.chunking import Span
from ..runtime import in_batches

_TOKENS_PER_PASS = {"cpu": 2048, "cuda": 65_536}


class Tokenized(NamedTuple):
    """A text's `tokenizers.Encoding`, and the spans to pool, in characters of the text that was tokenized."""

    tokens: Any
    spans: Sequence[Span]


@torch.inference_mode()
def mean_pool(model: Any, texts: Sequence[Tokenized]) -> list[Tensor]:
    """For each text, [1 + spans, width] unit vectors on the CPU: its own, then those of its spans.

    Args:
        model: A `SentenceTransformer` that pools by the mean.
        texts: None has more tokens than the model reads.
    """
    device, by_length = model.device, defaultdict(list)
    for number, text in enumerate(texts):
        by_length[min(_padded_length(len(text.tokens), device), model.max_seq_length)].append(number)
    order: list[int] = []
    batches: list[Tensor] = []
    for length, numbers in by_length.items():
        size = max(1, _TOKENS_PER_PASS.get(device.type, _TOKENS_PER_PASS["cpu"]) // length)
        batches += in_batches(partial(_pool_batch, model, length), [texts[n] for n in numbers], size)
        order += numbers
    vectors = torch.cat(batches).cpu()
    bounds = pairwise(accumulate((1 + len(texts[number].spans) for number in order), initial=0))
    pooled = {number: vectors[start:end] for number, (start, end) in zip(order, bounds, strict=True)}
    return [pooled[number] for number in range(len(texts))]


def _padded_length(tokens: int, device: torch.device) -> int:
    """It depends on the text alone, so that its batch does not change its vector.

    A CPU pays for every padded token. A GPU pays for every pass, and has few lengths: 32, 64, 96, 128, 192…
    """
    step = 8 if device.type == "cpu" else max(32, 2 ** (tokens - 1).bit_length() // 4)
    return tokens + -tokens % step


def _pool_batch(model: Any, length: int, texts: Sequence[Tokenized]) -> Tensor:
    """[texts + spans, width] on the model's device, each text followed by its spans."""
    slots = 1 + max(len(text.spans) for text in texts)
    bounds = np.zeros((len(texts), slots, 2), np.int64)  # slot 0 stays empty, which means the whole text
    used: list[int] = []
    pad_id = model.tokenizer.pad_token_id or 0
    for row, (tokens, spans) in enumerate(texts):
        tokens.pad(length, pad_id=pad_id)
        bounds[row, 1 : 1 + len(spans)] = np.reshape(spans, (-1, 2))
        used += range(row * slots, row * slots + 1 + len(spans))

    def upload(values: Any) -> Tensor:
        return torch.from_numpy(np.asarray(values, np.int64)).to(model.device, non_blocking=True)

    ids = upload([text.tokens.ids for text in texts])
    mask = upload([text.tokens.attention_mask for text in texts])
    token_end = upload([[end for _, end in text.tokens.offsets] for text in texts])[:, None]
    span_start, span_end = upload(bounds).split(1, dim=2)
    states = model.transformers_model(input_ids=ids, attention_mask=mask)[0][..., : model.truncate_dim]

    inside = (token_end > span_start) & (token_end <= span_end)  # [texts, slots, tokens]
    members = inside.where(inside.any(2, keepdim=True), mask[:, None].bool())
    total = members.double() @ states.double()  # so that the order of adding is lost in float32
    return normalize(total.flatten(0, 1)[upload(used)].float(), dim=1)
