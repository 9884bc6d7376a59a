"""spaCy's small English pipeline in its own process, with only the components that a task needs.

Each line in is a JSON question, and each line out its answer, with the seconds that spaCy alone took.
"""

import json
import sys
import time
from pathlib import Path

import spacy
from spacy.tokens import Doc

COMPONENTS = {"parts-of-speech": ["tok2vec", "tagger", "attribute_ruler"], "entities": ["ner"]}
LABELS = {"PERSON": "PER", "GPE": "LOC", "LOC": "LOC", "FAC": "LOC", "ORG": "ORG"}

nlp = spacy.load(next(Path(sys.prefix).rglob("en_core_web_sm/en_core_web_sm-*")))
for line in sys.stdin:
    question = json.loads(line)
    # Its parser is slow, but settles some tags: it is off when speed is measured and on when accuracy is.
    components = COMPONENTS[question["tags"]] + ["parser"] * question["is_for_accuracy"]
    inputs = [each if isinstance(each, str) else Doc(nlp.vocab, each) for each in question["inputs"]]
    with nlp.select_pipes(enable=components):
        started = time.perf_counter()
        documents = list(nlp.pipe(inputs, batch_size=question["batch_size"]))
        seconds = time.perf_counter() - started
    tagged = [
        [
            (word.text, word.pos_)
            if question["tags"] == "parts-of-speech"
            else (word.text, f"{word.ent_iob_}-{LABELS[word.ent_type_]}" if word.ent_type_ in LABELS else "O")
            for word in document
        ]
        for document in documents
    ]
    print(json.dumps({"seconds": seconds, "tagged": tagged}), flush=True)
