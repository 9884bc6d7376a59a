from dataclasses import replace

from ranvier_training.fit import Schedule
from ranvier_training.networks.pretrained import PretrainedOptions
from ranvier_training.recipes import pos_transformer
from ranvier_training.trainers.distil import SecondCourse, Teacher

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
)
