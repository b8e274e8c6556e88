"""The generator's side of the QA loss: how likely an answer is, given a question and one passage."""

from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import cross_entropy

from ..errors import ModelError
from ..extraction.runtime import fingerprint, hub_revision, in_batches, model_dtype, pretrained
from .cache import Record, cached

_PROMPT_TOKENS, _ANSWER_TOKENS, _BATCH = 512, 32, 16


class Reader(torch.nn.Module):
    """An encoder-decoder model of transformers, such as flan-t5."""

    def __init__(self, name: str, dtype: torch.dtype = torch.float32) -> None:
        from transformers import AutoConfig, AutoModelForSeq2SeqLM, AutoTokenizer

        super().__init__()
        if not pretrained(AutoConfig.from_pretrained, name).is_encoder_decoder:
            raise ModelError(f"the QA loss needs an encoder-decoder generator, which {name} is not")
        self.model = pretrained(AutoModelForSeq2SeqLM.from_pretrained, name, dtype=dtype)
        self.tokenizer = pretrained(AutoTokenizer.from_pretrained, name, split_special_tokens=True)

    def forward(self, pairs: Sequence[tuple[str, str]]) -> Tensor:
        """[N] log p(answer | prompt) for each (prompt, answer)."""
        prompts, answers = (
            self.tokenizer(list(texts), padding=True, truncation=True, max_length=limit, return_tensors="pt")
            for texts, limit in zip(zip(*pairs, strict=True), (_PROMPT_TOKENS, _ANSWER_TOKENS), strict=True)
        )
        prompts, answers = prompts.to(self.model.device), answers.to(self.model.device)
        labels = answers.input_ids.masked_fill(answers.attention_mask == 0, -100)
        kind = self.model.device.type
        # T5's activations overflow float16, so of the two mixed precisions only bfloat16 reaches it.
        mixed = torch.is_autocast_enabled(kind) and torch.get_autocast_dtype(kind) == torch.bfloat16
        with torch.autocast(kind, enabled=mixed):
            logits = self.model(
                input_ids=prompts.input_ids,
                attention_mask=prompts.attention_mask,
                decoder_input_ids=self.model.prepare_decoder_input_ids_from_labels(labels),
                use_cache=False,
            ).logits
        return (
            -cross_entropy(logits.float().flatten(0, 1), labels.flatten(), reduction="none")
            .view_as(labels)
            .sum(1)
        )


@torch.no_grad()
def frozen_likelihoods(
    name: str, pairs: Sequence[tuple[str, str]], cache: Path, device: torch.device
) -> Tensor:
    """`Reader(name)(pairs)`, computing no pair twice. A hub model is not loaded if all of them are cached."""
    readers: list[Reader] = []

    def reader() -> Reader:
        if not readers:
            dtype = (
                torch.bfloat16 if model_dtype(device) == torch.bfloat16 else torch.float32
            )  # T5 overflows fp16
            readers.append(Reader(name, dtype).to(device).eval())
        return readers[0]

    def compute(rows: list[int]) -> list[Record]:
        found = torch.cat(list(in_batches(reader(), [pairs[order[row]] for row in rows], _BATCH)))
        return [{"value": value.clone()} for value in found.cpu()]

    version = hub_revision(name)
    if version is None:
        model = reader().model  # downloads it, if it is a hub model
        files = sorted(Path(name).iterdir()) if Path(name).is_dir() else []
        version = hub_revision(name) or str(
            [fingerprint(model), *(file.stat().st_mtime_ns for file in files)]
        )
    order = sorted(range(len(pairs)), key=lambda row: len(pairs[row][0]))  # little padding
    records = cached(cache, [[name, version, *pairs[row]] for row in order], compute, "Scoring answers")
    return torch.tensor([record["value"].item() for record in records])[torch.tensor(order).argsort()]
