"""Numbers in French, in digits or words, and the same numbers in English."""

import regex

_SMALL = "zéro un deux trois quatre cinq six sept huit neuf dix onze douze treize quatorze quinze seize"
_TENS = {"vingt": 20, "trente": 30, "quarante": 40, "cinquante": 50, "soixante": 60}
_TENS |= {"septante": 70, "huitante": 80, "octante": 80, "nonante": 90}  # in Belgium and Switzerland
_WORTH = {word: number for number, word in enumerate(_SMALL.split())} | _TENS | {"une": 1, "zero": 0, "et": 0}
_SCALES = {"mille": 10**3, "million": 10**6, "milliard": 10**9}

_ENGLISH_SMALL = (
    "zero one two three four five six seven eight nine ten "
    "eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
)
ENGLISH_SMALL = _ENGLISH_SMALL.split()
ENGLISH_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_ENGLISH_SCALES = {10**9: "billion", 10**6: "million", 10**3: "thousand", 100: "hundred"}
_ODD_ORDINALS = {"one": "first", "two": "second", "three": "third", "five": "fifth", "eight": "eighth"}
_ODD_ORDINALS |= {"nine": "ninth", "twelve": "twelfth"}

_AND = "[-‑ ]"
_UNIT = r"(?:deux|trois|quatre|cinq|six|sept|huit|neuf)\b"
_TEEN = rf"(?:dix(?:{_AND}(?:sept|huit|neuf)\b)?|onze|douze|treize|quatorze|quinze|seize)\b"
BELOW_100 = (
    rf"(?:quatre{_AND}vingts?\b(?:{_AND}(?:{_TEEN}|{_UNIT}|une?\b))?|soixante{_AND}(?:et{_AND}onze\b|{_TEEN})"
    rf"|(?:{'|'.join(_TENS)})\b(?:{_AND}(?:et{_AND}une?\b|{_UNIT}))?|{_TEEN}|{_UNIT}|une?\b)"
)
_BELOW_1000 = rf"(?:(?:(?:{_TEEN}|{_UNIT}){_AND})?cents?\b(?:{_AND}{BELOW_100})?|{BELOW_100})"
_BELOW_MILLION = rf"(?:(?:{_BELOW_1000}{_AND})?mille\b(?:{_AND}{_BELOW_1000})?|{_BELOW_1000})"
IN_WORDS = (
    rf"(?:z[ée]ro\b|{_BELOW_1000}{_AND}milli(?:on|ard)s?\b(?:{_AND}{_BELOW_1000}{_AND}millions?\b)?"
    rf"(?:{_AND}{_BELOW_MILLION})?|{_BELOW_MILLION})"
)
_GROUPED = r"[1-9]\d{0,2}(?:(?: \d{3}){1,6}|(?:\.\d{3}){1,6}|(?:['’]\d{3}){1,6})(?!\d)"
IN_DIGITS = rf"(?:(?:{_GROUPED}|\d++)(?:[,.]\d++)?)"

_IS_IN_WORDS = regex.compile(IN_WORDS, regex.IGNORECASE).fullmatch
_DIGITS = regex.compile(rf"(?:(?P<grouped>{_GROUPED})|(?P<plain>\d+))(?:[,.](?P<decimals>\d+))?")


def worth(french: str) -> int:
    """Of a whole number, as `IN_WORDS` matches it or in digits: 'quatre-vingt-douze' is 92."""
    if french.isdecimal():
        return int(french)
    total = group = 0
    for word in regex.findall(r"quatre\Wvingt|\w\w+", french.lower()):
        singular = word.removesuffix("s")
        if singular in _SCALES:
            total, group = total + (group or 1) * _SCALES[singular], 0
        elif singular == "cent":
            group = (group or 1) * 100
        else:
            group += _WORTH.get(word, 80)
    return total + group


def in_english(french: str) -> str:
    """Digits stay digits and words stay words: '1 250,5' is '1,250.5', and 'soixante-quinze' is 'seventy-five'."""
    if not (parts := _DIGITS.fullmatch(french)):
        return spelled(worth(french))
    whole = parts["plain"] or regex.sub(r"\D", ",", parts["grouped"])
    return f"{whole}.{parts['decimals']}" if parts["decimals"] else whole


def spelled(number: int) -> str:
    for scale, name in _ENGLISH_SCALES.items():
        if number >= scale:
            count, rest = divmod(number, scale)
            return f"{spelled(count)} {name}" + (f" {spelled(rest)}" if rest else "")
    if number < len(ENGLISH_SMALL):
        return ENGLISH_SMALL[number]
    tens, units = divmod(number, 10)
    return ENGLISH_TENS[tens - 2] + (f"-{spelled(units)}" if units else "")


def ordinal_in_english(stem: str) -> str | None:
    """Of what comes before '-ième' or '-e': 'vingt-cinqu' is 'twenty-fifth', '21' is '21st'. None for no number."""
    if stem.isdecimal():
        last = "" if stem[-2:-1] == "1" else stem[-1]
        return stem + {"1": "st", "2": "nd", "3": "rd"}.get(last, "th")
    stem = stem.lower().replace("neuv", "neuf")
    cardinal = next(filter(_IS_IN_WORDS, (stem, f"{stem}e", stem.removesuffix("u"))), None)
    if cardinal is None:
        return None
    start, last = regex.fullmatch(r"(.*?)(\w+)", spelled(worth(cardinal))).groups()
    ordinal: str = start + _ODD_ORDINALS.get(last, regex.sub("y$", "ie", last) + "th")
    return ordinal.removeprefix("one ") if worth(cardinal) in _ENGLISH_SCALES else ordinal


def roman_worth(numeral: str) -> int:
    digits = [{"I": 1, "V": 5, "X": 10}[letter] for letter in numeral]
    return sum(-digit if digit < after else digit for digit, after in zip(digits, [*digits[1:], 0], strict=True))
