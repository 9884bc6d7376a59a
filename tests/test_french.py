"""What is carried past the translator's network, and the checks on what it writes."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ranvier.inputs.french.names import Lexicon, stem
from ranvier.inputs.french.placeholders import is_faithful, masked, placeholder, tidy
from ranvier.inputs.french.source import source_of
from ranvier.inputs.french.values import Kind

KNOWN = "à a le la l les de du d au en et un une il est j ai dure livre neuf deux ans heures fois chat hier parle toi"
LEXICON = Lexicon([*map(stem, f"{KNOWN} marie pierre dieu italien personnes siècle fermez vu ont".split()), "Dieu"])
NUMBER, OTHER, NAME, SECOND_NAME = (placeholder(kind, slot) for kind in (Kind.NUMBER, Kind.NAME) for slot in range(2))


def carried(french):
    return [value.english for value in masked(tidy(french), LEXICON).values]


@pytest.mark.parametrize(
    ("french", "english"),
    [
        ("19,99 €", ["€19.99"]),
        ("1\u202f250,50\u00a0€", ["€1,250.50"]),
        ("1.250 euros", ["1,250 euros"]),
        ("1,250 kg", ["1.250 kg"]),
        ("trois euros cinquante", ["3.50 euros"]),
        ("douze euros cinquante dans la poche", ["12.50 euros", "dans", "poche"]),
        ("2 m 50 cm", ["2 m", "50 cm"]),
        ("le n° 4471", ["No. 4471"]),
        ("2€05", ["€2.05"]),
        ("3 euros 20 fois", ["3 euros", "20"]),
        ("2,5 milliards d'euros", ["2.5 billion euros"]),
        ("un kilomètre carré", ["one square kilometer"]),
        ("16 Go, -5 °C, 7,5 %", ["16 GB", "-5°C", "7.5%"]),
        ("10 l'ont vu", ["10"]),
        ("soixante et onze, quatre-vingts, quatre-vingt-dix-neuf", ["seventy-one", "eighty", "ninety-nine"]),
        ("deux mille cent un, nonante-deux", ["two thousand one hundred one", "ninety-two"]),
        ("zéro virgule zéro cinq", ["0.05"]),
        ("un livre neuf, les deux, neuf ans", ["nine"]),
        ("le XIXe siècle, le 22ème, le vingt et unième", ["19th", "22nd", "twenty-first"]),
        ("le 1er août 2020", ["August 1, 2020"]),
        ("le 17 fe\u0301vrier mille neuf cent quatre-vingt-quatre", ["February 17, 1984"]),
        ("du 3 au 5 janv. 2021", ["January 3 to 5, 2021"]),
        ("le 03/04/2021", ["April 3, 2021"]),
        ("il en a sept.", ["seven"]),
        ("à 14h30, à 8 h, à midi et quart", ["14:30", "8:00", "12:15"]),
        ("il est une heure moins dix", ["0:50"]),
        ("il dure 2h30", ["2 hours 30 minutes"]),
        ("le 06 12 34 56 78 et le +33 6 12 34 56 78", ["06 12 34 56 78", "+33 6 12 34 56 78"]),
        ("007, 3-2, 2,5-3,5, AF1234", ["007", "3-2", "2.5-3.5", "AF1234"]),
        ("Pierre parle à Marie de Lyon.", ["Pierre", "Marie", "Lyon"]),
        ("Hier Charles de Gaulle a vu Mme Le Pen.", ["Charles de Gaulle", "Mrs. Le Pen"]),
        ("Marie-toi. Fermez. Il a vu Dieu et les Italiens.", []),
        ("J'ai vu l'Afrique du Sud et le 12 rue de la Paix", ["South Africa", "12 rue de la Paix"]),
        ("les arachides de jean@example.org", ["arachides", "jean@example.org"]),
    ],
)
def test_a_value_keeps_its_worth_in_english(french, english):
    assert carried(french) == english


@pytest.mark.parametrize(
    ("french", "english", "is_right"),
    [
        (f"{NAME} voit {SECOND_NAME}", f"{SECOND_NAME} is seen by {NAME}", True),
        ("les deux chats", "both cats", True),
        (f"J'ai {NUMBER} ans", f"I'm {NUMBER}", True),
        (f"{NUMBER} chats", "cats", False),
        (f"{NUMBER} chats", f"{NUMBER} {NUMBER} cats", False),
        (f"de {NUMBER} à {OTHER}", f"from {OTHER} to {NUMBER}", False),
        (f"dans {NUMBER} mois", f"in {NUMBER} weeks", False),
        ("des chats", "six cats", False),
        ("deux chats", "cats", False),
        ("il part", "he leaves on Friday", False),
        ("il part demain", "he left yesterday", False),
        ("le café", "the caf\ufffd", False),
    ],
)
def test_a_translation_that_changes_a_fact_is_caught(french, english, is_right):
    assert is_faithful(french, english) == is_right


PIECES = [
    *"0123456789 ,.-/:h€%'\n\t!É\ue000",
    *["mars", " mai ", "cent", "vingt", "un", "Marie", "Le ", "CHAT", "ième", " euros", "😀", "İ"],
]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_a_network_that_copies_loses_no_value(text):
    source = source_of(text, LEXICON)
    english = source.in_english(passage.french for passage in source.passages).upper()
    assert all(value.english.upper() in english for passage in source.passages for value in passage.values)
    assert all(passage.typed in tidy(text) for passage in source.passages)
    assert english.count("\n") == text.count("\n")


def test_a_number_of_any_length_is_copied():
    assert carried("9" * 5000 + " euros 50") == ["9" * 5000 + ".50 euros"]
