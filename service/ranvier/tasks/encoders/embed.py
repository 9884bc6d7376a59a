"""Gives a text one vector, pooled and scaled as sentence-transformers would."""

from collections.abc import Callable, Iterable, Sequence
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from ranvier.errors import BadInput, SetupError
from ranvier.inputs.tokens import Framed
from ranvier.runtime.model import Model
from ranvier.runtime.padding import IDS
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.encoders.encoder_task import EncoderTask
from ranvier.tasks.schemas import Options, Truncate
from ranvier.tasks.text_task import output_rows

SECONDS_A_VECTOR = 4e-5  # to pool and write
_POOLED, _BY_TOKEN = "sentence_embedding", ("last_hidden_state", "token_embeddings")
_POOLS: dict[tuple[str, str], Callable[[Array], Array]] = {  # by its name now and its former flag, in their order
    ("cls", "cls_token"): lambda states: states[0],
    ("max", "max_tokens"): lambda states: states.max(axis=0),
    ("mean", "mean_tokens"): lambda states: states.mean(axis=0),
    ("mean_sqrt_len_tokens", "mean_sqrt_len_tokens"): lambda states: states.sum(axis=0) / len(states) ** 0.5,
    ("weightedmean", "weightedmean_tokens"): lambda states: np.average(states, 0, np.arange(len(states)) + 1),
    ("lasttoken", "lasttoken"): lambda states: states[-1],
}


class EmbedOptions(Options, frozen=True, kw_only=True):
    truncate: Truncate = False
    prompt_name: Annotated[str | None, Meta(description="Of the model's prompt to put before each text.")] = None
    dimensions: Annotated[Annotated[int, Meta(ge=1)] | None, Meta(description="Keep only the first so many.")] = None


class Embedding(Struct):
    vector: list[float]
    tokens: Annotated[int, Meta(description="How many the model read.")]


class EmbedText(EncoderTask[Framed]):
    name = manifest_task = "embed-text"
    path = "/v1/text/embed"
    summary = "Give each text a vector."
    options = EmbedOptions
    result = Embedding
    example_request = {"texts": ["The cat sat on the mat.", "A kitten is resting on a rug.", "Oslo is in Norway."]}
    columns = table_columns = ("vector",)

    @classmethod
    def suits(cls, model: Model) -> bool:
        inputs, outputs = model.signature.inputs, model.signature.outputs
        return bool(model.card and IDS in inputs and outputs.keys() & {_POOLED, *_BY_TOKEN} and "logits" not in outputs)

    def load(self) -> None:
        super().load()
        paths = {module["type"].rpartition(".")[2]: module["path"] for module in self.card.read("modules.json")}
        self._output = next(name for name in (_POOLED, *_BY_TOKEN, self.outputs[0]) if name in self.outputs)
        if self._output != _POOLED and (unknown := paths.keys() - {"Transformer", "Pooling", "Normalize"}):
            raise SetupError(f"its graph lacks the module {min(unknown)}; export it with its output {_POOLED}")
        pooling = self.card.read(f"{paths.get('Pooling', '1_Pooling')}/config.json") or {"pooling_mode": "mean"}
        modes = np.atleast_1d(pooling.get("pooling_mode", [])).tolist()
        self._pools = [pool for mode in modes for (name, _), pool in _POOLS.items() if name == mode]
        self._pools = self._pools or [pool for (_, flag), pool in _POOLS.items() if pooling.get(f"pooling_mode_{flag}")]
        self._pools_prompt, self._is_unit = pooling.get("include_prompt", True), "Normalize" in paths
        self._is_lowered = self.card.read("sentence_bert_config.json").get("do_lower_case")
        settings = self.card.read("config_sentence_transformers.json")
        self._prompts: dict[str | None, str] = settings.get("prompts") or {}
        self._prompts = self._prompts | {None: self._prompts.get(settings.get("default_prompt_name"), "")}

    def encode(self, given: str, options: EmbedOptions) -> Framed:
        if (prompt := self._prompts.get(options.prompt_name)) is None:
            names = ", ".join(filter(None, self._prompts)) or "none"
            raise BadInput(f"the model has no prompt '{options.prompt_name!s:.50}'; its prompts: {names}")
        text = (prompt + given).strip()
        return self.whole(self.tokens.encode(text.lower() if self._is_lowered else text).ids, truncate=options.truncate)

    def plan(self, items: list[Framed], options: EmbedOptions) -> Plan:
        batches, prompt = self.batches(items), "" if self._pools_prompt else self._prompts.get(options.prompt_name)
        skipped = len(self.tokens.encode(prompt).ids) + self.tokens.marks(1) - 1 if prompt else 0

        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [
                {"vector": self._vector(row, slice(skipped, len(ids)), options), "tokens": len(ids)}
                for (ids, *_), row in zip(items, output_rows(batches, outputs), strict=True)
            ]

        return Plan(batches.tensors, (self._output,), finish, SECONDS_A_VECTOR * len(items))

    def cells_of(self, result: Result) -> Sequence[object]:
        return [" ".join(map(str, result["vector"]))]

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("embedded", None)]

    def comparison_key(self, result: Result) -> list[str]:
        """Where its largest number is, which rounding seldom moves."""
        return [str(np.abs(result["vector"]).argmax())]

    def _vector(self, states: Array, tokens: slice, options: EmbedOptions) -> Array:
        vector = states if self._output == _POOLED else np.concatenate([pool(states[tokens]) for pool in self._pools])
        vector = vector[: options.dimensions].astype(np.float32)
        return vector / max(float(np.linalg.norm(vector)), 1e-12) if self._is_unit else vector
