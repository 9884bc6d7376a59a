"""Reads the steps of a network that was trained with CTC. Class 0 is the blank."""

import numpy as np

from ranvier.runtime.signature import Array

Spelling = list[tuple[int, int]]  # each character's class, and the step at which it is likeliest


def spell(probabilities: Array) -> list[Spelling]:
    """For (lines, steps, classes): the best class at each step, with repeats joined and blanks dropped."""
    spellings = []
    for classes, tops in zip(probabilities.argmax(axis=2).tolist(), probabilities.max(axis=2).tolist(), strict=True):
        spelling: Spelling = []
        for step, best in enumerate(classes):
            if best and not (step and best == classes[step - 1]):
                spelling.append((best, step))
            elif best and tops[step] > tops[spelling[-1][1]]:
                spelling[-1] = best, step
        spellings.append(spelling)
    return spellings


def likelihoods(probabilities: Array, spellings: list[Spelling]) -> list[float]:
    """The probability of each text, summed over all the paths that spell it: the forward algorithm."""
    lines, lengths = np.arange(len(spellings)), np.array([len(spelling) for spelling in spellings])
    states = np.zeros((len(lines), 2 * lengths.max() + 1), np.intp)  # blank, first, blank, second, ..., blank
    for own, spelling in zip(states, spellings, strict=True):
        own[1 : 2 * len(spelling) : 2] = [best for best, _ in spelling]
    may_skip = np.zeros(states.shape)  # the blank between two characters that differ
    may_skip[:, 2:] = states[:, 2:] != states[:, :-2]
    reached = np.zeros((len(lines), 2 + states.shape[1]))  # two places before the first state stay empty
    reached[:, 2] = 1
    here, one_back, two_back = reached[:, 2:], reached[:, 1:-1], reached[:, :-2]
    for emitted in probabilities.transpose(1, 0, 2)[:, lines[:, None], states]:
        np.multiply(here + one_back + may_skip * two_back, emitted, out=here)
    total: list[float] = (here[lines, 2 * lengths] + one_back[lines, 2 * lengths]).clip(max=1).tolist()
    return total
