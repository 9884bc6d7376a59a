from dataclasses import replace

from ranvier_training.fit import Schedule
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.recipes import pos_transformer
from ranvier_training.synthetic.continuations import Writer
from ranvier_training.synthetic.gazetteer import Gazetteer
from ranvier_training.trainers.distil import SecondCourse, Teacher
from ranvier_training.trainers.marks import MarksCourse

RECIPE = replace(
    pos_transformer.RECIPE,
    description="Finds people, places and organisations: a four-layer Transformer, distilled from MiniLM and RoBERTa",
    tags="entities",
    second_course=SecondCourse(
        Teacher(
            PretrainedOptions("FacebookAI/roberta-base"),
            licence="MIT",
            schedule=Schedule(epochs=2, batch_size=600, learning_rate=7e-5, weight_decay=0.01),
            words_to_tag=700_000,
        ),
        Schedule(epochs=5, batch_size=1600, learning_rate=1e-3),
    ),
    marks_course=MarksCourse(
        Gazetteer(
            (PretrainedOptions("FacebookAI/roberta-base"), PretrainedOptions("google-bert/bert-base-uncased")),
            ("MIT", "Apache-2.0"),
            Writer(PretrainedOptions("openai-community/gpt2"), "MIT", texts=2500, section="companies", subwords=22),
        ),
        Schedule(epochs=3, batch_size=1000, learning_rate=0.03, weight_decay=0),
        mentions=5000,
        treebank_repeats=8,
    ),
)
