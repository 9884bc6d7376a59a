"""Gives a whole text one label."""

from ranvier.inputs.tokens import Framed
from ranvier.runtime.model import Model
from ranvier.runtime.signature import Array
from ranvier.tasks.base import Plan, Result, with_probabilities
from ranvier.tasks.classify_text import SECONDS_A_RESULT, ClassifyOptions, ClassifyText
from ranvier.tasks.encoders.encoder_task import EncoderTask, card_of, label_shares
from ranvier.tasks.text_task import output_rows


class ClassifyWithEncoder(EncoderTask[Framed]):
    name = manifest_task = ClassifyText.name
    head = "ForSequenceClassification"
    fields = ClassifyText.fields
    options = ClassifyOptions
    example_request = ClassifyText.example_request
    table_columns = ClassifyText.table_columns

    @classmethod
    def suits(cls, model: Model) -> bool:
        return super().suits(model) and len(card_of(model).labels) > 1

    def encode(self, given: str | list[str], options: ClassifyOptions) -> Framed:
        return self.whole(self.tokens.encode(given).ids, truncate=options.truncate)

    def plan(self, items: list[Framed], options: ClassifyOptions) -> Plan:
        batches, labels = self.batches(items), self.card.labels

        def finish(outputs: list[list[Array]]) -> list[Result]:
            return [with_probabilities(labels, label_shares(self.card, row)) for row in output_rows(batches, outputs)]

        return Plan(batches.tensors, self.outputs[:1], finish, SECONDS_A_RESULT * len(items))
