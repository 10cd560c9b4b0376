"""A T5-family encoder, without its decoder."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from rollscope._base.errors import RollscopeError
from rollscope._prompts.embed.recipe import ENCODER_CLASSES, Recipe


class Encoder:
    def __init__(self, recipe: Recipe, device: str, threads: int) -> None:
        torch.set_num_threads(threads)
        # It would list every weight of the decoder as unexpected. What matters is checked below.
        transformers.logging.set_verbosity_error()
        self._recipe = recipe
        with _explained(f"text_device: {device} can't be used"):
            self._device = torch.zeros(1, device=device).device
        with _explained(f"no tokenizer could be loaded from {recipe.tokenizer}. Set text_tokenizer"):
            self._tokenizer = _tokenizer(recipe)
        with _explained(f"text_encoder: {recipe.encoder} can't be loaded"):
            self._model = _model(recipe).to(self._device)

    def encode(self, texts: Sequence[str]) -> tuple[list[Any], list[int]]:
        """Each text's tensor, and how many tokens it has uncut."""
        length = self._recipe.length
        # Padded only to the longest of the batch: the mask makes the rest irrelevant.
        batch = self._tokenizer(
            list(texts), padding=True, truncation=True, max_length=length, return_tensors="pt"
        )
        ids, mask = batch["input_ids"].to(self._device), batch["attention_mask"].to(self._device)
        with _explained("encoding failed. If memory ran out, lower text_batch_size"), torch.inference_mode():
            states = self._model(input_ids=ids, attention_mask=mask).last_hidden_state.cpu()

        tensors = []
        for text, state, tokens in zip(texts, states, mask.sum(dim=1).tolist(), strict=True):
            tensor = torch.zeros(length, self._recipe.hidden_size, dtype=torch.bfloat16)
            tensor[:tokens] = state[:tokens]
            if not tensor.isfinite().all():
                raise RollscopeError(f"text_encoder: {self._recipe.encoder} gave NaN for {text[:80]!r}.")
            tensors.append(tensor)
        return tensors, [len(tokens) for tokens in self._tokenizer(list(texts))["input_ids"]]


def _tokenizer(recipe: Recipe) -> Any:
    revision = recipe.revision if recipe.tokenizer == recipe.encoder else None
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        recipe.tokenizer, revision=revision, padding_side="right", trust_remote_code=False
    )
    # Given a folder without a vocabulary, transformers makes a tokenizer to which every word is unknown.
    if len(tokenizer) <= len(tokenizer.all_special_ids) + 1:
        raise ValueError("it has no vocabulary")
    return tokenizer


def _model(recipe: Recipe) -> Any:
    # UMT5 has a position bias in every layer. T5's class would load it, and use only the first.
    model, report = getattr(transformers, ENCODER_CLASSES[recipe.model_type]).from_pretrained(
        recipe.encoder, revision=recipe.revision, dtype=getattr(torch, recipe.dtype), output_loading_info=True
    )
    unused = [name for name in report["unexpected_keys"] if name.startswith("encoder.")]
    if misfits := sorted([*report["missing_keys"], *unused]):
        raise ValueError(f"its weights do not fit the model_type {recipe.model_type}, as at {misfits[0]}")
    return model.eval()


@contextmanager
def _explained(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # PyTorch and transformers raise many kinds, AssertionError among them
        raise RollscopeError(f"{what}: {' '.join(str(error).split())}") from error
