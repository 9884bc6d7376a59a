"""Scores how well each text answers a query, by reading the two together."""

from collections.abc import Iterable
from typing import Annotated

from msgspec import Meta, Struct

from ranvier.errors import BadInput
from ranvier.inputs.tokens import Framed
from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result
from ranvier.tasks.encoders.encoder_task import EncoderTask, card_of, sigmoid
from ranvier.tasks.schemas import LONGEST_QUESTION, Options, Truncate
from ranvier.tasks.text_task import output_rows


class RerankOptions(Options, frozen=True, kw_only=True):
    query: Annotated[str, Meta(max_length=LONGEST_QUESTION, description="What is searched for.")] = ""
    truncate: Truncate = False


class Relevance(Struct):
    score: float


class Rerank(EncoderTask[Framed]):
    name = manifest_task = "rerank"
    head = "ForSequenceClassification"
    path = "/v1/text/rerank"
    summary = "Score how well each text answers a query."
    options = RerankOptions
    required_options = ("query",)
    result = Relevance
    example_request = {"query": "Where do cats sleep?", "texts": ["Cats sleep on mats.", "Oslo is in Norway."]}
    columns = table_columns = ("score",)

    @classmethod
    def suits(cls, model: Model) -> bool:
        return super().suits(model) and len(card_of(model).labels) == 1

    def load(self) -> None:
        super().load()
        config, settings = self.card.config, self.card.read("config_sentence_transformers.json")
        stated = (settings or config.get("sentence_transformers") or {}).get("activation_fn")
        self._is_raw = str(stated or config.get("sbert_ce_default_activation_function")).endswith("Identity")

    def encode(self, given: str, options: RerankOptions) -> Framed:
        if not options.query.strip():
            raise BadInput("the request has no 'query'")
        return self.whole(self.question_ids(options.query), self.tokens.encode(given).ids, truncate=options.truncate)

    def plan(self, items: list[Framed], options: RerankOptions) -> Plan:
        batches = self.batches(items)

        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [{"score": float((x if self._is_raw else sigmoid(x))[0])} for x in output_rows(batches, outputs)]

        return Plan(batches.tensors, self.outputs[:1], finish, 5e-6 * len(items))

    def verdicts(self, result: Result) -> Iterable[tuple[str, float | None]]:
        return [("relevant" if result["score"] > (0 if self._is_raw else 0.5) else "irrelevant", None)]
