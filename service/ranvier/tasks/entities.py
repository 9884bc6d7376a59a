"""IOB2 tags: B-PER begins a name, I-PER continues one, and O is outside any."""

from collections.abc import Sequence

import numpy as np

from ranvier.runtime.signature import Array


def is_iob2(labels: Sequence[str]) -> bool:
    return all(label == "O" or label[:2] in ("B-", "I-") for label in labels)


def entity_spans(tags: Sequence[str]) -> list[tuple[int, int, str]]:
    """The first word, last word and label of each entity."""
    spans: list[tuple[int, int, str]] = []
    for index, tag in enumerate(tags):
        if tag == "O":
            continue
        if tag[0] == "I" and spans and spans[-1][1:] == (index - 1, tag[2:]):
            spans[-1] = spans[-1][0], index, tag[2:]
        else:
            spans.append((index, index, tag[2:]))
    return spans


def begun_after_gaps(tags: list[str]) -> list[str]:
    """Where an O was put into a name, what follows it is another name."""
    firsts = {first for first, _, _ in entity_spans(tags)}
    return [f"B{tag[1:]}" if place in firsts else tag for place, tag in enumerate(tags)]


class EntityScheme:
    """A network tags each word on its own, so it may continue a name that it never began."""

    def __init__(self, labels: Sequence[str]) -> None:
        before = [*labels, "O"]  # the last row stands for the start of a sentence
        self._may_follow = np.array(
            [[tag[0] != "I" or last[2:] == tag[2:] or f"B{tag[1:]}" not in labels for tag in labels] for last in before]
        )
        self._penalty = np.where(self._may_follow, 0, -1e9)

    def repair(self, tags: Array, probabilities: Array, sentence_starts: list[int]) -> None:
        """Replaces, in place, each sentence whose tags break the scheme by its likeliest that do not."""
        previous = np.roll(tags, 1)
        previous[sentence_starts] = -1
        broken = np.flatnonzero(~self._may_follow[previous, tags])
        bounds = [*sentence_starts, len(tags)]
        for sentence in set(np.searchsorted(bounds, broken, side="right").tolist()):
            words = slice(bounds[sentence - 1], bounds[sentence])
            tags[words] = self._viterbi(np.log(probabilities[words] + 1e-12))

    def _viterbi(self, log_probabilities: Array) -> list[int]:
        best = self._penalty[-1] + log_probabilities[0]  # of the likeliest path that ends in each tag
        came_from = []
        for word in log_probabilities[1:]:
            candidates = best[:, None] + self._penalty[:-1]
            came_from.append(candidates.argmax(axis=0))
            best = candidates.max(axis=0) + word
        path = [int(best.argmax())]
        for choices in reversed(came_from):
            path.append(int(choices[path[-1]]))
        return path[::-1]
