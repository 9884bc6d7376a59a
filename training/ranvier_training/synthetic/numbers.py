"""What people write in the fields of forms. `?` stands for any other mark, and a space for a gap."""

from collections.abc import Callable
from random import Random


def digits(random: Random) -> str:
    text = "".join(random.choices("0123456789", k=random.choice([1, 2, 2, 3, 3, 4, 4, 5, 5, 5, 6, 6, 7, 8, 10])))
    if len(text) > 2 and random.random() < 0.3:  # round numbers, and runs of one digit
        count = random.randint(2, min(4, len(text) - 1))
        start = random.choice([len(text) - count, random.randint(0, len(text) - count)])
        text = text[:start] + random.choice("00001" + text) * count + text[start + count :]
    return text


def amount(random: Random) -> str:
    whole = f"{int(digits(random)[:7]):,}".replace(",", random.choice(["", "", ".", ".", ".", ",", " "]))
    return whole + random.choice(["", "", "", ".", ".", ",", "-", ".-", ".-", ",-", "?", ".?"])


def decimal(random: Random) -> str:
    point, thousands = tuple(random.choice([".,", ".,", ",.", ". ", ", "]))
    whole = f"{int(digits(random)[:5]):,}".replace(",", random.choice(["", thousands]))
    return whole + point + f"{random.randrange(1000):03}"[: random.choice([1, 2, 2, 2, 3])]


def signed(random: Random) -> str:
    return random.choice("--+") + random.choice([decimal, digits])(random)[:7]


def date(random: Random) -> str:
    pad, year = random.choice([1, 2, 2]), str(random.randint(1930, 2060))
    parts = [f"{random.randint(1, 31):0{pad}}", f"{random.randint(1, 12):0{pad}}", year[random.choice([0, 2]) :]]
    first, second, third = random.choice([(0, 1, 2), (0, 1, 2), (1, 0, 2), (2, 1, 0)])
    return random.choice("////.-").join([parts[first], parts[second], parts[third]][: random.choice([2, 3, 3, 3, 3])])


def time(random: Random) -> str:
    return ":".join(
        [str(random.randrange(24)), *(f"{random.randrange(60):02}" for _ in range(random.choice([1, 1, 2])))]
    )


def grouped(random: Random) -> str:
    groups = [digits(random)[:4] for _ in range(random.randint(2, 4))]
    return random.choice(["", "", "", "+"]) + random.choice("   --/.:+").join(groups)


def marked(random: Random) -> str:
    text = random.choice([digits, decimal])(random)[:7]
    for _ in range(random.choice([1, 1, 1, 2])):
        place = random.choice([0, 0, len(text), random.randint(0, len(text))])
        text = text[:place] + "?" * random.choice([1, 1, 1, 2, 3]) + text[place:]
    return text


def labelled(random: Random) -> str:
    word = "?" * random.randint(1, 8)
    return random.choice(
        [word, word, f"{word} {digits(random)[:5]}", f"{word}: {decimal(random)}", f"{word} {word[:4]}"]
    )


_SHARES: dict[Callable[[Random], str], int] = {
    digits: 26,
    amount: 27,
    decimal: 11,
    signed: 6,
    date: 9,
    time: 3,
    grouped: 5,
    marked: 10,
    labelled: 6,
}


def any_text(random: Random) -> str:
    return random.choices(list(_SHARES), list(_SHARES.values()))[0](random)
