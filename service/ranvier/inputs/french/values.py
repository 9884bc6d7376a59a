"""Finds the numbers, prices, measures, dates and times in French text, and writes each in its English form."""

from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import NamedTuple

import regex

from ranvier.inputs.french import numerals
from ranvier.inputs.french.numerals import BELOW_100, IN_DIGITS, IN_WORDS, in_english, worth


class Kind(IntEnum):
    """All that a network learns of a value: enough to choose the words around it."""

    NUMBER = 0
    ORDINAL = 1
    AMOUNT = 2
    TIME = 3
    DATE = 4
    MONTH = 5
    WEEKDAY = 6
    NAME = 7
    WOMAN = 8
    PLACE = 9
    WORD = 10  # that the network never learned


class Value(NamedTuple):
    start: int
    end: int
    kind: Kind
    english: str


type Written = tuple[Kind, str] | None  # None where the match turns out to be no value

MONTHS = {
    "janv(?:ier|\\.)": "January",
    "f[ée]vr(?:ier|\\.)": "February",
    "mars": "March",
    "avr(?:il|\\.)": "April",
    "mai": "May",
    "juin": "June",
    "juil(?:let|l?\\.)": "July",
    "ao[uû]t": "August",
    "sept(?:embre|\\.(?=$| \\d{4}))": "September",
    "oct(?:obre|\\.)": "October",
    "nov(?:embre|\\.)": "November",
    "d[ée]c(?:embre|\\.)": "December",
}
WEEKDAYS = {"lundi": "Monday", "mardi": "Tuesday", "mercredi": "Wednesday", "jeudi": "Thursday"}
WEEKDAYS |= {"vendredi": "Friday", "samedi": "Saturday", "dimanche": "Sunday"}
UNITS = {  # in the singular
    "euro": "euro",
    "dollar": "dollar",
    "franc": "franc",
    "yen": "yen",
    "centime": "cent",
    "livres? sterling": "pound",
    "m[èe]tre": "meter",
    "gramme": "gram",
    "litre": "liter",
    "kilo": "kilo",
    "(?<!une )tonne": "tonne",
    "hectare": "hectare",
    "degr[ée]": "degree",
    "calorie": "calorie",
    "watt": "watt",
    "volt": "volt",
    "octet": "byte",
    "pour ?cent": "percent",
}
_NO_PLURAL = ("yen", "percent")
_POWERS = {"carr": "square ", "cube": "cubic "}
_SYMBOLS = r"(?-i:km/h|[kcm]?m[²³23]?|[kmµμ]?g|[cdmh]?[lL]|k?Wh?|[kMG]?Hz|V|[kKMGT]o|min|ms|kcal|ha|EUR|USD|CHF|GBP)"

_START, _END = r"(?<![\p{L}\p{N}\p{M}])", r"(?![\p{L}\p{N}\p{M}])"
_MONTH = rf"(?:{'|'.join(MONTHS)}){_END}(?<!(?<!\d )sept\.)"
_YEAR = rf"(?:\d{{4}}{_END}|(?=mille|deux.mille|dix.\w+.cent){IN_WORDS})"
_DAY = rf"(?:1er|premier|[0-3]?\d|{BELOW_100})"
_COUNTED = (  # what shows that the number before it starts a quantity of its own
    rf" ?(?:[%€$]|{_SYMBOLS}(?![\p{{L}}'’])|h\b|{_MONTH}|cent|mill"
    r"|(?!(?:dans|sans|plus|mais|sous|vers|[ldc]es|depuis|puis|après|moins|alors|tous)\b)\p{L}+[sx]\b)"
)
_CLOCK_CUE = r"(?<=\b(?:[àa]|vers|dès|avant|après|est|était|sera|déjà|presque|entre|et|partir de) )"
_DURATION_CUE = regex.compile(r"(?<=\b(?:dur\w+|pendant|en|dans|y a|retard de|durée de|les|mis|pris|prend) )", regex.I)
_IS_CLOCK = regex.compile(rf"{_CLOCK_CUE}|(?<=\bde )(?=[^à]{{2,12}} à \d)", regex.IGNORECASE)
_PARTS_OF_AN_HOUR = {"et demi": 30, "et demie": 30, "et quart": 15, "moins le quart": -15, "moins quart": -15}
_IDIOM = regex.compile(r"(?<=un de ces )quatre|(?<=à )quatre pattes", regex.IGNORECASE)
_NINE = regex.compile(
    r"(?<=\b(?:en \w+|sommes|sont|numéro|page|à|sur|et|ou) )|neuf (?:\w+[sx]\b|ou\b|sur\b|à\b)", regex.I
)


def _month(french: str) -> str:
    return next(english for pattern, english in MONTHS.items() if regex.fullmatch(pattern, french, regex.IGNORECASE))


def _day(french: str) -> int:
    return 1 if french.lower() in ("1er", "premier") else worth(french)


def _date(found: regex.Match) -> Written:
    days = [_day(day) for day in found.captures("day")]
    if not all(1 <= day <= 31 for day in days) or found["day"].lower() in ("un", "une"):
        return None
    link = {"au": " to ", "et": " and ", "ou": " or "}.get((found["link"] or "").lower(), "")
    year = f", {worth(found['year'])}" if found["year"] else ""
    return Kind.DATE, f"{_month(found['month'])} {link.join(map(str, days))}{year}"


def _date_in_digits(found: regex.Match) -> Written:
    """With its month's name, since 03/04 is another day in America."""
    day, month = int(found["day"]), int(found["month"])
    if not (1 <= day <= 31 and 1 <= month <= len(MONTHS)):
        return None
    year = "" if found["year"] is None else f", {found['year']}" if len(found["year"]) == 4 else f", '{found['year']}"
    return Kind.DATE, f"{list(MONTHS.values())[month - 1]} {day}{year}"


def _month_and_year(found: regex.Match) -> Written:
    if found[0] == "Mars" and not regex.match(r"(?<=\b(?:en|mois de) )", found.string, pos=found.start()):
        return None  # the planet
    return Kind.MONTH, _month(found["month"]) + (f" {worth(found['year'])}" if found["year"] else "")


def _hours(found: regex.Match) -> Written:
    """'8h30' is a time of day or a duration, by the word before it."""
    text, start, hours = found.string, found.start(), found["hours"].lower()
    count = {"midi": 12, "minuit": 24}.get(hours) or worth(hours)
    minutes = _PARTS_OF_AN_HOUR.get((found["part"] or "").lower()) or worth(found["minutes"] or "0")
    minutes = -minutes if found["less"] else minutes
    is_in_full = (found["unit"] or "").lower().startswith("heure")
    is_cued = _IS_CLOCK.match(text, start) or hours in ("midi", "minuit") or minutes < 0
    is_clock = (is_cued or (minutes and not found["part"])) and not _DURATION_CUE.match(text, start) and count <= 24
    if abs(minutes) > 59 or (not minutes and (not found["unit"] or (is_in_full and (count <= 12 or not is_clock)))):
        return None  # the network chooses between "three o'clock" and "three hours"
    if is_clock:
        hour, minute = divmod((60 * count + minutes) % (24 * 60), 60)
        return Kind.TIME, f"{hour}:{minute:02}"
    return Kind.AMOUNT, _counted(in_english(hours), "hour") + (
        f" {_counted(str(minutes), 'minute')}" if minutes else ""
    )


def _counted(number: str, unit: str) -> str:
    return f"{number} {unit}{'' if number in ('1', 'one') or unit in _NO_PLURAL else 's'}"


def _quantity(found: regex.Match) -> Written:
    french = found["number"].lower()
    unit = found["unit"] or found["symbol"] or found["sign"]
    if not (unit or found["scale"] or found["decimals"]):
        is_new = french == "neuf" and not _NINE.match(found.string, found.start())
        if french in ("un", "une", "deux", "cents") or is_new or _IDIOM.match(found.string, found.start()):
            return None  # more often an article, 'both' or 'new'
    number = in_english(french)
    if found["decimals"]:
        zeros = "0" * len(found.captures("zero"))
        number = f"{worth(french)}.{zeros}{worth(found['decimals'])}"
    elif found["hundredths"] and regex.fullmatch(r"[\d,]+|\D+", number):
        number = f"{number if french[0].isdecimal() else worth(french)}.{worth(found['hundredths']):02}"
    elif found["hundredths"]:
        return None
    if found["scale"]:
        number += {"milliar": " billion", "millier": " thousand"}.get(found["scale"].lower()[:7], " million")
    return Kind.AMOUNT if unit else Kind.NUMBER, (found["minus"] or "") + _with_unit(number, found)


def _with_unit(number: str, found: regex.Match) -> str:
    if sign := found["sign"]:
        return f"{sign}{number}" if sign in "€$£¥" else f"{number}{sign.replace(' ', '')}"
    if symbol := found["symbol"]:
        return f"{number} {regex.sub('(?<=^[kKMGT])o$', 'B', symbol)}"  # octets are bytes
    if not found["unit"]:
        return number
    unit = next(english for french, english in UNITS.items() if regex.fullmatch(french, found["unit"], regex.I))
    prefix, power = (found["prefix"] or "").lower().replace("é", "e"), _POWERS.get((found["power"] or "")[:4], "")
    return _counted(number, power + prefix + unit)


def _ordinal(found: regex.Match) -> Written:
    stem = str(numerals.roman_worth(found["roman"])) if found["roman"] else found["stem"]
    english = None if stem.lower() == "deux" else numerals.ordinal_in_english(stem)  # often 'other' or 'twice'
    return (Kind.ORDINAL, english + ("s" if found["fraction"] else "")) if english else None


def _roughly(found: regex.Match) -> Written:
    stem = found["stem"].lower()
    return Kind.NUMBER, f"about {in_english({'diz': 'dix', 'cent': 'cent', 'vingt': 'vingt'}.get(stem, f'{stem}e'))}"


def _copied(kind: Kind) -> Callable[[regex.Match], Written]:
    return lambda found: (kind, found[0])


_RULES: list[tuple[str, Callable[[regex.Match], Written]]] = [  # the first that gives a value wins
    (
        rf"(?:(?P<day>{_DAY}) (?P<link>au|et|ou) )?(?P<day>{_DAY}) (?P<month>{_MONTH})(?:,? (?P<year>{_YEAR}))?",
        _date,
    ),
    (rf"(?P<day>\d\d?)([/.-])(?P<month>\d\d?)\2(?P<year>\d{{4}}|(?<=/)\d\d){_END}(?![/.-]\d)", _date_in_digits),
    (rf"(?<=\b(?:le|du|au) )(?P<day>\d\d?)/(?P<month>\d\d)(?P<year>(*FAIL))?{_END}(?!/)", _date_in_digits),
    (r"n[°º] ?(?P<code>\w++(?:[-/.]\w++)*+)", lambda found: (Kind.NUMBER, f"No. {found['code']}")),
    (rf"\d{{4}}-\d\d-\d\d{_END}", _copied(Kind.DATE)),
    (rf"(?P<month>{_MONTH})(?: (?P<year>{_YEAR}))?", _month_and_year),
    (rf"(?:{'|'.join(WEEKDAYS)})(?=s?{_END})", lambda found: (Kind.WEEKDAY, WEEKDAYS[found[0].lower()])),
    (rf"[0-2]?\d(?::[0-5]\d){{1,2}}{_END}", _copied(Kind.TIME)),
    (
        rf"(?:(?P<hours>\d{{1,3}}|{BELOW_100}) ?(?P<unit>heures?|h)(?!\p{{L}})|(?<!après.)(?P<hours>midi|minuit)\b)"
        rf"(?: (?P<part>{'|'.join(_PARTS_OF_AN_HOUR)})\b| ?(?P<less>moins )?(?P<minutes>\d\d?|(?!une?\b){BELOW_100})"
        rf"(?: ?(?:minutes?|min|mn))?{_END}(?![,.]\d| ?[%€]| (?:fois|jours|personnes)))?{_END}",
        _hours,
    ),
    (  # a telephone's number, or a card's
        rf"\+\d{{1,3}}(?:[ .-]?\(?\d\)?){{6,14}}+|0\d{{0,3}}(?:[ .-]\d{{2,4}}){{2,7}}{_END}"
        rf"|\d{{2,4}}(?: (?:\d\d|\d{{4}})\b){{2,7}}|\(\d{{3}}\) ?\d{{3}}-\d{{4}}",
        _copied(Kind.NUMBER),
    ),
    (
        rf"(?:(?P<stem>\d+)(?:[èe]re|er|re|nde?|i?[èe]me|[eèᵉ])s?|(?P<roman>(?-i:[IVX]{{2,6}}|[VX]))(?:[èe]me|[eᵉ])"
        rf"|(?P<stem>(?:\p{{L}}+ et (?=un))?[\p{{L}}-]{{2,60}}?)i[èe]me(?P<fraction>s)?){_END}",
        _ordinal,
    ),
    (r"une (?P<stem>diz|quinz|vingt|trent|quarant|cinquant|soixant|cent)aine(?: de\b| d(?=['’])['’])?", _roughly),
    (
        rf"(?:(?<!\S)(?P<minus>[-−+]))?(?P<number>{IN_DIGITS}|{IN_WORDS})(?![,./:-]\d)"
        rf"(?:(?<!\d) virgule (?:(?P<zero>z[ée]ro) ){{0,9}}(?P<decimals>{IN_WORDS}))?"
        rf"(?:(?<=\d) (?P<scale>milli(?:on|ard|er)s?)\b)?"
        rf"(?:(?:(?<=milli\w{{2,4}}) d(?:e |['’])| )?"
        rf"(?:(?P<sign>[€$£¥%‰]|° ?[CF]\b|°)|(?<=\d ?)(?P<symbol>{_SYMBOLS})(?![\p{{L}}'’])"
        rf"|(?P<prefix>kilo|centi|milli|micro|m[ée]ga|giga)??(?P<unit>{'|'.join(UNITS)})s?(?!\p{{L}})"
        rf"(?: (?P<power>carr[ée]s?|cubes?)\b)?)"
        rf"(?:(?<=€|euros?|dollars?|francs?|\bm[èe]tres?|[\d ]m) ?"
        rf"(?P<hundredths>\d\d|(?!une?\b){BELOW_100})"
        rf"(?![,./:-]\d|{_COUNTED}))?)?{_END}",
        _quantity,
    ),
    (rf"\d++(?:[,./:-]\d++)++{_END}", lambda found: (Kind.NUMBER, _code(found[0]))),
]
_COMPILED = [(regex.compile(pattern, regex.IGNORECASE), write) for pattern, write in _RULES]
_MAY_START = regex.compile(
    rf"{_START}(?:[-−+(]?\d|n[°º]|(?:{'|'.join(MONTHS)}|{'|'.join(WEEKDAYS)})|premier|midi|minuit|(?-i:[IVX]+)[eèᵉ]"
    r"|z[ée]ro|une?\b|vingt|cent|mill|deux|trois|quat|quar|cinq|six|sept|huit|neu[fv]|dix|onz|douz|treiz|quinz|seiz"
    r"|trent|soixant|octant|nonant)",
    regex.IGNORECASE,
)


def _code(french: str) -> str:
    """A range such as '2,5-3,5' has decimals. A version, a score or a fraction is copied."""
    parts = regex.split("([-/:])", french)
    return "".join(part.replace(",", ".") if part.count(",") == 1 else part for part in parts)


def values_in(text: str, start: int, end: int) -> Iterator[Value]:
    """In order. Only that part of the text is searched, but the words before it count as context."""
    while candidate := _MAY_START.search(text, start, end):
        start = candidate.end()
        for pattern, write in _COMPILED:
            if (found := pattern.match(text, candidate.start(), end)) and (written := write(found)):
                yield Value(found.start(), found.end(), *written)
                start = found.end()
                break
