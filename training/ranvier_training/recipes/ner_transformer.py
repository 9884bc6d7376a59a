from dataclasses import replace

from ranvier_training.fit import Schedule
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.recipes import pos_transformer
from ranvier_training.synthetic.gazetteer import Gazetteer
from ranvier_training.trainers.distil import NamesCourse, SecondCourse, Teacher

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
    names_course=NamesCourse(
        Gazetteer(
            (PretrainedOptions("FacebookAI/roberta-base"), PretrainedOptions("google-bert/bert-base-uncased")),
            ("MIT", "Apache-2.0"),
        ),
        Schedule(epochs=2, batch_size=1600, learning_rate=7e-4),
        words_to_tag=600_000,
        mentions=80_000,
    ),
)
