"""Exports an encoder from its safetensors, with the inputs and outputs that optimum would give it."""

from inspect import signature
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from ranvier.errors import SetupError
from ranvier.inputs.photos import PhotoTransform
from ranvier.runtime.model_card import ModelCard
from ranvier.runtime.probes import agree
from ranvier.runtime.session import Hardware, Session
from ranvier_training.export.tracing import trace
from ranvier_training.networks.pretrained import PretrainedOptions

TOLERANCE = 1e-3
_OUTPUTS = {
    "ForSequenceClassification": ["logits"],
    "ForTokenClassification": ["logits"],
    "ForImageClassification": ["logits"],
    "ForQuestionAnswering": ["start_logits", "end_logits"],
}
_TRACED, _CHECKED = ["One text.", "And a longer text."], ["Yes.", "A third text, of quite another length.", "No, no."]


class _Positional(nn.Module):
    def __init__(self, model: nn.Module, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs

    def forward(self, *tensors: Tensor) -> tuple[Tensor, ...]:
        found = self.model(**dict(zip(self.inputs, tensors, strict=True)))
        return tuple(found[name] for name in self.outputs)


@torch.no_grad()
def export(source: Path, target: Path) -> None:
    card, pretrained = ModelCard(source), PretrainedOptions(str(source))
    head = next(filter(card.is_for, _OUTPUTS), "")
    if card.config.get("is_encoder_decoder") or card.is_for("ForCausalLM") or card.is_for("LMHeadModel"):
        raise SetupError("the model generates text; Ranvier serves encoders")
    options: dict[str, Any] = {"trust_remote_code": False, "use_safetensors": True, "dtype": torch.float32}
    model = pretrained.load(f"AutoModel{head}", attn_implementation="eager", **options).eval()
    if head == "ForImageClassification":
        shape = PhotoTransform(card.read("preprocessor_config.json")).shape
        traced, checked = ({"pixel_values": torch.randn(rows, *shape)} for rows in (2, 3))
    else:
        tokenizer = pretrained.load("AutoTokenizer", trust_remote_code=False)
        tokenizer.backend_tokenizer.save(str(target / "tokenizer.json"))
        takes = signature(model.forward).parameters
        batches = (tokenizer(texts, padding=True, return_tensors="pt") for texts in (_TRACED, _CHECKED))
        traced, checked = ({name: x for name, x in batch.items() if name in takes} for batch in batches)
    outputs = _OUTPUTS.get(head, ["last_hidden_state"])
    network = _Positional(model, list(traced), outputs).eval()
    axes = {0: "batch"} if head == "ForImageClassification" else {0: "batch", 1: "sequence"}
    by_token = head not in ("ForSequenceClassification", "ForImageClassification")
    open_axes = dict.fromkeys(traced, axes) | dict.fromkeys(outputs, axes if by_token else {0: "batch"})
    graph = trace(network, traced, outputs, open_axes)
    exported = Session(graph, Hardware()).run(outputs, {name: x.numpy() for name, x in checked.items()})
    if not all(agree(x.numpy(), y, TOLERANCE) for x, y in zip(network(*checked.values()), exported, strict=True)):
        raise SetupError("the export fails its parity check: it answers otherwise than the network")
    onnx.save(graph, target / "model.onnx")
