from dataclasses import replace

from ranvier_training.recipes import pos_transformer

RECIPE = replace(
    pos_transformer.RECIPE,
    description="Finds people, places and organisations: a four-layer Transformer encoder, distilled from MiniLM",
    tags="entities",
)
