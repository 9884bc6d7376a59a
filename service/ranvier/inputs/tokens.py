"""A Hugging Face tokenizer, and how it frames one text or two for its model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple, cast

from tokenizers import BertWordPieceTokenizer, Encoding, Tokenizer

from ranvier.errors import SetupError


class Framed(NamedTuple):
    ids: list[int]
    types: list[int]
    last_start: int  # where the tokens of its last text begin


class Tokens:
    def __init__(self, folder: Path, config: dict[str, Any]) -> None:
        """`config` is that of tokenizer_config.json."""
        try:
            if (folder / "tokenizer.json").is_file():
                self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
            else:
                casing = {"lowercase": config.get("do_lower_case", True), "strip_accents": config.get("strip_accents")}
                self._tokenizer = Tokenizer.from_str(
                    BertWordPieceTokenizer(str(folder / "vocab.txt"), **casing).to_str()
                )
        except Exception as error:  # the library raises a bare Exception
            raise SetupError(f"cannot read the tokenizer: {error}") from None
        self._tokenizer.no_padding()
        self._tokenizer.no_truncation()
        self._frames = [_frame_of(self._tokenizer.encode("a", second)) for second in (None, "a")]

    def encode(self, text: str | list[str]) -> Encoding:
        """Of a text or a list of words, unframed."""
        return self._tokenizer.encode(text, is_pretokenized=not isinstance(text, str), add_special_tokens=False)

    def marks(self, texts: int) -> int:
        """How many tokens the frame of that many texts adds."""
        return len(self._frames[texts - 1]) - texts

    def framed(self, *texts: Sequence[int]) -> Framed:
        ids: list[int] = []
        types: list[int] = []
        start = 0
        for text, mark, kind in self._frames[len(texts) - 1]:
            start = start if text is None else len(ids)
            ids += [mark] if text is None else texts[text]
            types += [kind] * (len(ids) - len(types))
        return Framed(ids, types, start)


def words_of_tokens(encoding: Encoding) -> list[int]:
    """Only the marks of a frame belong to no word."""
    return cast(list[int], encoding.word_ids)


def _frame_of(example: Encoding) -> list[tuple[int | None, int, int]]:
    """Each mark or text in order: which text or None, its id, and its type."""
    parts: list[tuple[int | None, int, int]] = []
    for text, mark, kind in zip(example.sequence_ids, example.ids, example.type_ids, strict=True):
        if text is None or not parts or parts[-1][0] != text:
            parts.append((text, mark, kind))
    return parts
