"""A transformers model in this process: vision-language, causal or encoder-decoder. Decoding is greedy."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import transformers
from PIL import Image

from ..errors import ModelError
from ..extraction.runtime import hub_revision, model_dtype, pretrained, resolve_device
from .generator import IMAGE_SIDE, Generator, Truncated


class LocalGenerator(Generator):
    def __init__(self, model: str, device: str, trust_remote_code: bool, max_tokens: int) -> None:
        def load(loader: Any, **options: Any) -> Any:
            return pretrained(loader, model, trust_remote_code=trust_remote_code, **options)

        config = load(transformers.AutoConfig.from_pretrained)
        self.vision = type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING
        self.seq2seq = config.is_encoder_decoder
        if self.vision:
            loader = transformers.AutoModelForImageTextToText
            self.processor = load(transformers.AutoProcessor.from_pretrained)
            self.tokenizer = self.processor.tokenizer
            if not self.processor.chat_template:
                raise ModelError(f"{model} has no chat template: use an instruction-tuned vision model")
            if hasattr(self.processor.image_processor, "do_image_splitting"):
                self.processor.image_processor.do_image_splitting = False  # one tile an image, not 17
        else:
            loader = transformers.AutoModelForSeq2SeqLM if self.seq2seq else transformers.AutoModelForCausalLM
            self.tokenizer = load(transformers.AutoTokenizer.from_pretrained)
        target = resolve_device(device)
        self.model, loading = load(
            loader.from_pretrained, dtype=model_dtype(target), output_loading_info=True
        )
        if loading["missing_keys"] or not self.model.can_generate():
            raise ModelError(f"{model} is not a model that generates text")
        self.model.to(target).eval()

        positions = getattr(config.get_text_config(), "max_position_embeddings", None)
        context = positions or self.tokenizer.model_max_length
        self.max_tokens = max_tokens
        self.max_input = context if self.seq2seq else context - max_tokens
        if self.max_input < 1:
            raise ModelError(f"max_tokens ({max_tokens}) leaves no room in {model}'s context ({context})")
        files = Path(model).iterdir() if Path(model).is_dir() else ()
        version = hub_revision(model) or max((file.stat().st_mtime_ns for file in files), default=0)
        self.name = f"{model}@{version}, {self.model.dtype}, {max_tokens} tokens"

    def fits(self, prompt: str, num_images: int) -> bool:
        image_tokens = num_images and num_images * self._tokens_per_image
        return self._length(prompt) + image_tokens <= self.max_input

    def generate(self, prompt: str, images: Sequence[Image.Image]) -> str:
        try:
            inputs = self._encode(prompt, images).to(self.model.device)
            output = self.model.generate(**inputs, max_new_tokens=self.max_tokens, do_sample=False)[0]
        except (RuntimeError, ValueError, IndexError) as error:
            raise ModelError(f"the answer model failed: {' '.join(str(error).split())}") from error
        reply = output if self.seq2seq else output[inputs["input_ids"].size(1) :]
        text = self.tokenizer.decode(reply, skip_special_tokens=True).strip()
        if "\n" in text and not (self.vision or self.tokenizer.chat_template):
            return text.partition("\n")[0]  # a model that only continues text invents the next question
        ends = self.model.generation_config.eos_token_id
        finished = reply[-1].item() in (ends if isinstance(ends, list) else [ends])
        return text if finished or len(reply) < self.max_tokens else Truncated(text)

    def _encode(self, prompt: str, images: Sequence[Image.Image] = ()) -> Any:
        # "<image>" or "</s>" in a document is text. A space after its first character keeps it so.
        prompt = self._control_tokens.sub(lambda token: f"{token[0][0]} {token[0][1:]}", prompt)
        if self.vision:
            content = [*({"type": "image", "image": x} for x in images), {"type": "text", "text": prompt}]
            return self._chat(self.processor, content)
        if self.tokenizer.chat_template:
            return self._chat(self.tokenizer, prompt, enable_thinking=False)
        text = prompt if self.seq2seq else f"{prompt}\nAnswer:"
        return self.tokenizer(text, return_tensors="pt", return_token_type_ids=False, verbose=False)

    @staticmethod
    def _chat(processor: Any, content: Any, **options: Any) -> Any:
        return processor.apply_chat_template(
            [{"role": "user", "content": content}],
            add_generation_prompt=True,
            tokenize=True,
            return_dict=True,
            return_tensors="pt",
            **options,
        )

    def _length(self, prompt: str, images: Sequence[Image.Image] = ()) -> int:
        return self._encode(prompt, images)["input_ids"].size(1)

    @cached_property
    def _tokens_per_image(self) -> int:
        return self._length("?", [Image.new("RGB", (IMAGE_SIDE, IMAGE_SIDE))]) - self._length("?") + 1

    @cached_property
    def _control_tokens(self) -> re.Pattern[str]:
        tokens = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        return re.compile("|".join(map(re.escape, tokens)) or "(?!)")
