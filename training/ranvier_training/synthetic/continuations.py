"""Reviews, and lists of companies, written by a language model from short openings."""

import random
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from tqdm import trange

from ranvier.manifest import DataSource
from ranvier_training.fit import Run, save
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.synthetic.templates import Templates

CHOICES = 60  # of the likeliest next subwords, among which one is drawn
TEXTS_AT_ONCE = {"cpu": 100, "cuda": 4000}


@dataclass(frozen=True)
class Writer:
    network: PretrainedOptions
    licence: str = field(repr=False)
    texts: int
    section: str = "reviews"  # of prompts.txt
    subwords: int = 96  # of each text, with its opening; a small model strays after that

    @property
    def source(self) -> DataSource:
        credit = "Model-made: its continuations of the openings in synthetic/prompts.txt"
        return DataSource(name=f"Text written by {self.network.name}", licence=self.licence, credit=credit)

    def write(self, run: Run) -> list[str]:
        """Each text is cut off in its last sentence."""
        checkpoint = run.checkpoint(self)
        if not checkpoint.exists():
            save("\0".join(self._written(run)), checkpoint)
        return str(torch.load(checkpoint, weights_only=True)).split("\0")

    def _written(self, run: Run) -> Iterator[str]:
        torch.manual_seed(run.seed)
        precision = torch.bfloat16 if run.device == "cuda" else torch.float32
        model = self.network.load("AutoModelForCausalLM", dtype=precision).to(run.device).eval()
        tokenizer, size = self.network.load("AutoTokenizer"), TEXTS_AT_ONCE[run.device]
        prompts, chance = Templates(Path(__file__).with_name("prompts.txt")), random.Random(run.seed)
        for done in trange(0, self.texts, size, desc="writing", mininterval=5, disable=run.is_quiet):
            drawn = (prompts.draw(self.section, chance)[0] for _ in range(min(size, self.texts - done)))
            openings = tokenizer([prompt.replace("|", "\n\n") for prompt in drawn]).input_ids
            given = nn.utils.rnn.pad_sequence(list(map(torch.tensor, openings)), batch_first=True, padding_value=-1)
            for text in tokenizer.backend_tokenizer.decode_batch(
                _continued(model, given.to(run.device), self.subwords).tolist(), False
            ):
                yield text.partition("\n\n")[2].partition(tokenizer.eos_token)[0].replace("\0", "")


@torch.no_grad()
def _continued(model: Any, given: Tensor, length: int) -> Tensor:
    """All rows step together, and each takes its given subwords until they run out at -1. So none needs a mask."""
    subwords, past = nn.functional.pad(given, (0, length - given.size(1)), value=-1), None
    for step in range(1, length):
        output = model(subwords[:, step - 1 : step], cache=past, use_cache=True)
        scores, choices = output.logits[:, 0].topk(CHOICES)
        drawn = choices.gather(1, scores.float().softmax(dim=1).multinomial(1))[:, 0]
        subwords[:, step], past = torch.where(subwords[:, step] < 0, drawn, subwords[:, step]), output.cache
    return subwords
