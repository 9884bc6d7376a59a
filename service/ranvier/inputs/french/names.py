"""Finds the names in French text, and the words that a translator never learned. Both are copied."""

import unicodedata
from collections.abc import Iterable, Iterator
from functools import lru_cache
from importlib.resources import files

import regex

from ranvier.inputs.french.values import Kind, Value

_WOMEN = """Adèle Agathe Agnès Aïcha Alice Aline Amandine Amélie Anaïs Angèle Ann Anna Anne Annie Audrey Aurélie Aurore
Barbara Béatrice Bernadette Betty Blanche Brigitte Capucine Carole Caroline Catherine Cécile Céline Chantal Charlotte
Chloé Christine Claire Clara Claudine Clémence Colette Constance Corinne Danielle Delphine Denise Diane Élisabeth Élise
Elizabeth Élodie Émilie Emily Emma Estelle Eva Ève Fanny Fatima Florence Françoise Gabrielle Geneviève Hélène Inès Irène
Iris Isabelle Jacqueline Jade Jane Jeanne Jennifer Jessica Joséphine Julia Julie Juliette Justine Kate Laetitia Laura
Laure Léa Leïla Lina Linda Lisa Lola Louise Lucie Lucy Madeleine Manon Margaux Margot Marguerite Maria Marianne Marie
Marine Marion Martine Mary Mathilde Maud Mélanie Michèle Michelle Monique Nadia Nancy Nathalie Nicole Nina Noémie Océane
Odile Olivia Patricia Pauline Rachel Rose Sabine Sandra Sandrine Sara Sarah Simone Sofia Sophie Stéphanie Susan Suzanne
Sylvie Thérèse Valérie Véronique Victoire Violette Virginie Yasmine Yvonne Zoé"""
_MEN = """Adam Ahmed Aimé Alain Albert Alexandre André Antoine Arthur Baptiste Benjamin Benoît Bernard Bill Bob Bruno
Charles Christian Christophe Claude Clément Colin Daniel David Denis Didier Édouard Émile Emmanuel Éric Étienne Fabien
Félix François Frédéric Gabriel Georges Gérard Gilles Guillaume Guy Henri Hugo Jack Jacques Jean Jérôme Jim John Joseph
Jules Julien Karim Laurent Léo Léon Louis Luc Lucas Marc Marcel Martin Mathieu Maurice Maxime Michel Mohamed Nicolas
Olivier Pascal Patrick Paul Peter Philippe Pierre Raphaël René Richard Robert Roger Romain Sébastien Serge Simon
Stéphane Sylvain Théo Thierry Thomas Tom Valentin Victor Vincent Xavier Yves"""
_TITLES = {"m": "Mr.", "mr": "Mr.", "monsieur": "Mr.", "dr": "Dr.", "docteur": "Dr.", "pr": "Prof."}
_TITLES_OF_WOMEN = {"mme": "Mrs.", "madame": "Mrs.", "mlle": "Miss", "mademoiselle": "Miss"}
LEXICON = "lexicon.txt"  # beside the model
SHORTEST_STEM = 5  # letters; shorter ones are shared by words that have nothing in common
_ENDING = regex.compile(rf"(?<=.{{{SHORTEST_STEM}}})(?:(?:er)?(?:ai[st]?|aient|i?ons|i?ez|ont|as?)|ant|ent|er|e*s?)$")


@lru_cache(maxsize=50_000)
def bare(word: str) -> str:
    """As hasty typing leaves it: without case, accents or hyphens."""
    word = unicodedata.normalize("NFKD", word.casefold().replace("œ", "oe").replace("’", "'"))
    return str(regex.sub(r"\p{M}", "", word).replace("-", " "))


@lru_cache(maxsize=50_000)
def stem(word: str) -> str:
    """A network that knows 'chanter' can read 'chantais', since they share a subword."""
    return str(_ENDING.sub("", bare(word), count=1))


WOMEN = frozenset(map(bare, _WOMEN.split()))
GIVEN_NAMES = WOMEN | frozenset(map(bare, _MEN.split()))
_ENTRIES = regex.split("; |\n", files(__package__).joinpath("places.txt").read_text(encoding="utf-8").strip())
PLACES = {bare(entry.split("=")[0]): entry.split("=")[-1] for entry in _ENTRIES}

_REST = r"[\p{L}\p{N}\p{M}]*+"
_CAPITALISED = rf"(?:O['’])?\p{{Lu}}{_REST}(?:(?:-\p{{Ll}}{{1,4}})?[-&.][\p{{Lu}}\d]{_REST})*+"
_PARTICLE = r"(?:de la |de l['’]|des? |du |d['’]|van |von |ben |l[ae] |l['’])"
WORD = regex.compile(r"[\p{L}\p{N}][\p{L}\p{N}\p{M}]*+")
_NAME = regex.compile(rf"(?!(?:[CDJLMNST]|\p{{L}}{{0,6}}[Qq]u)['’]){_CAPITALISED}")
_NEXT_PART = regex.compile(rf"(?:(?<=\b\p{{Lu}})\.)?(?: | & | (?P<particle>{_PARTICLE}))(?P<part>{_NAME.pattern})")
_TITLE = regex.compile(rf"(?P<title>(?i:{'|'.join(_TITLES | _TITLES_OF_WOMEN)}))\.? (?={_PARTICLE}?\p{{Lu}})")
_STREET = regex.compile(
    rf"\b(?:\d{{1,4}}(?: ?bis| ?ter)?,? )?(?i:rue|avenue|boulevard|impasse|quai|(?<=\d,? )(?:place|allée|chemin|route))"
    rf" {_PARTICLE}?{_CAPITALISED}(?: {_PARTICLE}?{_CAPITALISED}){{0,4}}"
)
_NATIONALITY = regex.compile(
    r"(?<=\b(?i:[lcd]es|une?|aux|de nombreux) )\p{L}+(?:[ao]is|[ié]en|ain|and|ique|ol)(?:n?e)?s?"
)
_LONG_PLACE = regex.compile(r"\w+(?:[- '’]\w+){0,3}")
_OPENS_SENTENCE = regex.compile(r"(?<=(?:^|[.!?…:\n\t«“\"•*–—]|\s-|^-|\d\))[\s(]{0,8})")


class Lexicon:
    """What a translator learned."""

    def __init__(self, entries: Iterable[str]) -> None:
        """Stems in lower case, and the capitalised words that have a translation, such as 'Dieu'."""
        self.entries = frozenset(entries)

    def knows(self, word: str) -> bool:
        return stem(word) in self.entries


def streets_in(text: str, start: int, end: int) -> Iterator[Value]:
    return (Value(found.start(), found.end(), Kind.PLACE, found[0]) for found in _STREET.finditer(text, start, end))


def names_in(text: str, start: int, end: int, lexicon: Lexicon) -> Iterator[Value]:
    """In order, in that part of the text."""
    while word := WORD.search(text, start, end):
        is_plain = word[0].islower() and word[0].isalpha() and word[0] not in ("monsieur", "madame", "docteur")
        value = None if is_plain else _name_at(text, word.start(), end, lexicon)
        if value is None and not lexicon.knows(word[0]) and regex.search(r"\p{Latin}|\p{N}", word[0]):
            value = Value(word.start(), word.end(), Kind.WORD if word[0].isalpha() else Kind.NAME, word[0])
        if value:
            yield value
        start = value.end if value else word.end()


def opens_sentence(text: str, position: int) -> bool:
    return bool(_OPENS_SENTENCE.match(text, position))


def _name_at(text: str, start: int, end: int, lexicon: Lexicon) -> Value | None:
    if (title := _TITLE.match(text, start, end)) and (rest := _NEXT_PART.match(text, title.end() - 1, end)):
        key, stop = title["title"].lower(), _end_of_name(text, rest.end(), end, is_person=False)
        english = f"{(_TITLES | _TITLES_OF_WOMEN)[key]} {text[title.end() : stop]}"
        return Value(start, stop, Kind.WOMAN if key in _TITLES_OF_WOMEN else Kind.NAME, english)
    if not (first := _NAME.match(text, start, end)):
        return None
    given = bare(first[0]).split()[0]
    is_given = given in GIVEN_NAMES and not regex.match(r"-\p{Ll}", text, pos=first.end())
    stop = _end_of_name(text, first.end(), end, is_person=is_given)
    if (place := _place_at(text, start, end)) and place.end >= stop:
        return place
    is_plain_word = first[0].istitle() and first[0].isalpha()
    if is_plain_word and not is_given and opens_sentence(text, start):
        is_command = regex.match(r"-\p{Ll}|(?<=ez)", text, pos=first.end()) and stop == first.end()
        if lexicon.knows(first[0]) or is_command:
            return None
    is_nationality = stop == first.end() and _NATIONALITY.fullmatch(text, start, stop) and lexicon.knows(first[0])
    if is_nationality or text[start:stop] in lexicon.entries:
        return None
    return Value(start, stop, Kind.WOMAN if given in WOMEN else Kind.NAME, text[start:stop])


def _end_of_name(text: str, stop: int, end: int, *, is_person: bool) -> int:
    """'Charles de Gaulle' is one name, but 'Marie de Lyon' and 'Orange de Paul' are two."""
    while following := _NEXT_PART.match(text, stop, end):
        part = bare(following["part"])
        if following["particle"] and (not is_person or part in GIVEN_NAMES or part in PLACES):
            break
        stop = following.end()
    return stop


def _place_at(text: str, start: int, end: int) -> Value | None:
    """The longest that is listed."""
    words = list(WORD.finditer(text, *_LONG_PLACE.match(text, start, end).span()))
    for word in reversed(words):
        if english := PLACES.get(bare(text[start : word.end()])):
            return Value(start, word.end(), Kind.PLACE, english)
    return None
