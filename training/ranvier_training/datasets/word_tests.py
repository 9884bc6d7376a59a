"""People's ratings of how related two words are, and analogies such as "man is to king as woman is to queen"."""

from ranvier_training.datasets.download import DataFile

_GENSIM = "https://raw.githubusercontent.com/piskvorky/gensim/4.3.2/gensim/test/test_data"
_CHECKSUMS = {
    "wordsim353.tsv": "f92a022fc2537793a15bc3a8c162ebcd74990e033a228bb6388cb71e4c0b1e1d",  # Finkelstein and colleagues
    "simlex999.txt": "d5e0501971478a511430ee880bd0121e94ac701ba86d90544d83e6d2ba3db05d",  # Hill, Reichart and Korhonen
    "questions-words.txt": "8c29b3332afc46f3fb8be04cb5297bf96f39aa7131272dff57869b4485b22a36",  # Mikolov and colleagues
}
RATINGS = {"WordSim-353": "wordsim353.tsv", "SimLex-999": "simlex999.txt"}


def ratings(name: str) -> list[tuple[str, str, float]]:
    return [(first, second, float(rating)) for first, second, rating in _rows(RATINGS[name])]


def analogies() -> list[list[str]]:
    return _rows("questions-words.txt")


def _rows(name: str) -> list[list[str]]:
    with DataFile(f"word-eval/{name}", f"{_GENSIM}/{name}", _CHECKSUMS[name], copied_by="gensim").open_text() as lines:
        return [line.lower().split() for line in lines if line[0] not in "#:"]
