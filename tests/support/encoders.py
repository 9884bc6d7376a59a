"""Tiny Hugging Face models with random weights, saved as the hub would hold them."""

import json
import string

import torch
import transformers
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules

WORDS = "the cat sat on mat in oslo maria lives where does live query"
LETTERS = string.ascii_lowercase + string.digits
VOCABULARY = [
    "[PAD]",
    "[UNK]",
    "[CLS]",
    "[SEP]",
    "[MASK]",
    *".,?:'",
    *LETTERS,
    *(f"##{x}" for x in LETTERS),
    *WORDS.split(),
]
LONGEST = 64
HEADS = {
    "rerank": ("BertForSequenceClassification", ["LABEL_0"]),
    "classify": ("BertForSequenceClassification", ["bad", "fair", "good"]),
    "tag": ("BertForTokenClassification", ["O", "B-PER", "I-PER"]),
    "answer": ("BertForQuestionAnswering", ["LABEL_0", "LABEL_1"]),
}


def tiny(kind, folder):
    torch.manual_seed(0)
    folder.mkdir(parents=True)
    if kind == "images":
        sizes = {"embedding_size": 8, "hidden_sizes": [8], "depths": [1], "num_labels": 12}
        transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes)).save_pretrained(folder)
        transformers.ConvNextImageProcessorPil(size={"shortest_edge": 32}).save_pretrained(folder)
        return folder
    architecture, labels = HEADS.get(kind, ("BertModel", ["LABEL_0", "LABEL_1"]))
    config = transformers.BertConfig(
        vocab_size=len(VOCABULARY),
        hidden_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        intermediate_size=16,
        max_position_embeddings=LONGEST,
        initializer_range=0.5,
        id2label=dict(enumerate(labels)),
    )
    getattr(transformers, architecture)(config).save_pretrained(folder)
    (folder / "vocab.txt").write_text("\n".join(VOCABULARY))
    (folder / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": True, "model_max_length": LONGEST}))
    if kind == "embed":
        parts = [modules.Transformer(str(folder)), modules.Pooling(16, ["cls", "mean"]), modules.Normalize()]
        SentenceTransformer(modules=parts, prompts={"query": "query: "}).save(str(folder), create_model_card=False)
    return folder
