"""Well-known names of one word, which language models give up when asked to fill a gap or to go on with a list."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

import regex
import torch

from ranvier.manifest import DataSource
from ranvier_training.datasets import wikipedia
from ranvier_training.fit import Run
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.synthetic.continuations import Writer

LEAST_LEAD = 1.5  # of a word's log-probability under one kind of gap, over that under every other kind
LEAST_LOG_PROBABILITY = -13
LEAST_FOR_A_COMMON_WORD = -8  # such as Shell
LEAST_LISTINGS, LEAST_LISTINGS_OF_A_COMMON_WORD = 2, 6
MOST_USES_OF_A_COMPANY = 100  # in Wikipedia; a commoner word in a list is a country or a nationality
LONGEST_FRAGMENT = 4  # letters; a word that short which Wikipedia never has is only the start of one

_LISTED = regex.compile(r"(?<=(?:such as|like|including|,| and| or) )\p{Lu}\p{L}{2,}(?=[,.]| and | or | \p{Ll})")
_TRADES = """technology, software, internet, car, retail, oil, airline, food, drink, drug, telecom, media, fashion, \
banking, insurance, electronics, chip, toy, hotel, restaurant, shipping, mining, defense, video game, supermarket, \
sportswear, streaming, payments, German, French, Japanese, British, Chinese, Swiss, Swedish, Korean, Indian, Dutch"""
_PEOPLES = """American British Irish French German Italian Spanish Russian Polish Swedish Dutch Greek Turkish Indian \
Chinese Japanese Korean Nigerian Egyptian Israeli Brazilian Mexican"""
_GAPS = {
    "ORG": [
        *(f"The {trade} company _ reported higher profits this quarter." for trade in _TRADES.split(", ")),
        *(f"Big {trade} firms such as _ have cut their prices." for trade in _TRADES.split(", ")),
        "Shares of _ fell 3 percent in early trading.",
        "She was the chief executive of _ for ten years.",
        "The agency, known as _, publishes a yearly report.",
        "The striker signed for _ from a rival club.",
        "The story was first reported by _ on its website.",
    ],
    "SURNAME": [
        *(f"The {people} teacher, Mr. _, was born in 1962." for people in _PEOPLES.split()),
        *(f"{name} _, 54, lives with a dog and two children." for name in ("John", "Mary", "David", "Anna", "Carlos")),
        "President _ met his ministers on Monday.",
        "The theory was proposed by _ in his first book.",
    ],
    "GIVEN": [
        *(
            f"My {people} friend _ and {own} family came to dinner."
            for people in _PEOPLES.split()
            for own in ("his", "her")
        ),
        "They named their son _ after his grandfather.",
        "They named their daughter _ after her grandmother.",
    ],
    "LOC": [
        *(f"She grew up in the {people} city of _ and still lives there." for people in _PEOPLES.split()),
        "He was born in _, a small town near the coast.",
        "The country of _ held elections last year.",
        "The governor of _ declared a state of emergency.",
        "We spent our holidays in _ last summer.",
        "They sailed down the _ River.",
    ],
    "O": [
        "It rained. _ people stayed at home.",
        "It rained. _, we stayed at home.",
        "That was the plan. _ said that it would take a year.",
        "That was the plan. _ are expected to rise.",
        "That was the plan. _ is hard to find.",
        "That was the plan. _ the door behind you.",
        "The meeting is on _ at noon.",
        "It happened in _ of last year.",
        "He speaks fluent _ at home.",
        "Many _ live in this part of the country.",
        "She is a famous _ writer.",
        "I installed _ on my laptop.",
        "I bought a new _ with a bigger screen.",
        "We celebrate _ every year.",
        "He was appointed _ of the committee.",
    ],
}


@dataclass(frozen=True)
class Gazetteer:
    networks: tuple[PretrainedOptions, ...]  # each has other names in its vocabulary
    licences: tuple[str, ...] = field(repr=False)
    writer: Writer  # of lists, for the companies whose names are several subwords

    @property
    def sources(self) -> list[DataSource]:
        return [*map(PretrainedOptions.as_teacher, self.networks, self.licences, strict=True), self.writer.source]

    def names(self, run: Run) -> dict[str, dict[str, float]]:
        """By kind, each with its probability in the gaps of that kind."""
        uses = Counter(word for paragraph in wikipedia.paragraphs() for word in paragraph.split())
        found: dict[str, tuple[float, str]] = {}
        for network in self.networks:
            for word, kind, score in _fillers(network):
                spelling = max((word.capitalize(), word.upper(), word.lower(), word), key=uses.__getitem__)
                is_famous = kind == "ORG" and not word.islower() and score > LEAST_FOR_A_COMMON_WORD
                if is_famous or not (spelling.islower() or (not uses[spelling] and len(word) <= LONGEST_FRAGMENT)):
                    name = spelling if word.islower() else word
                    found[name] = max(found.get(name, (score, kind)), (score, kind))
        lists = (_LISTED.findall(text) for text in self.writer.write(run))
        for name, count in Counter(name for names in lists for name in set(names)).items():
            is_word = uses[name.lower()] > uses[name] + uses[name.upper()]
            is_new = found.get(name, (0, "SURNAME"))[1] == "SURNAME" and uses[name] <= MOST_USES_OF_A_COMPANY
            if is_new and count >= (LEAST_LISTINGS_OF_A_COMMON_WORD if is_word else LEAST_LISTINGS):
                found[name] = math.log(count / self.writer.texts), "ORG"
        return {kind: {name: math.exp(score) for name, (score, own) in found.items() if own == kind} for kind in _GAPS}


@torch.no_grad()
def _fillers(network: PretrainedOptions) -> Iterator[tuple[str, str, float]]:
    """The words that fit one kind of gap alone, with that kind and their log-probability in it."""
    model, tokenizer = network.load("AutoModelForMaskedLM").eval(), network.load("AutoTokenizer")
    by_kind = []
    for gaps in _GAPS.values():
        batch = tokenizer([gap.replace("_", tokenizer.mask_token) for gap in gaps], padding=True, return_tensors="pt")
        filled = model(**batch).logits[batch.input_ids == tokenizer.mask_token_id]
        by_kind.append(filled.softmax(dim=1).mean(dim=0).log())
    scores, kinds = torch.stack(by_kind).sort(dim=0, descending=True)
    is_person = torch.tensor([kind in ("GIVEN", "SURNAME") for kind in _GAPS])[kinds[:2]].all(dim=0)
    lead = scores[0] - torch.where(is_person, scores[2], scores[1])  # many a name is both
    for number in ((lead > LEAST_LEAD) & (scores[0] > LEAST_LOG_PROBABILITY)).nonzero().flatten().tolist():
        word = tokenizer.decode([number]).strip()
        if len(word) > 2 and word.isalpha() and tokenizer(f" {word}", add_special_tokens=False).input_ids == [number]:
            yield word, list(_GAPS)[kinds[0, number]], scores[0, number].item()
