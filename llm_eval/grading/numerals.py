"""Numbers in words: "twenty-five", "two thirds", "3 dozen", "one and a half million"."""

import re
from fractions import Fraction

_SMALL = "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth"
_COUNTS = {word: value for value, word in enumerate(f"{_SMALL} seventeen eighteen nineteen".split())}
_COUNTS |= {word: 10 * value for value, word in enumerate(_TENS.split(), 2)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_PARTS = {"half": 2, "halve": 2, "quarter": 4, "hundredth": 100, "thousandth": 1000}
_PARTS |= {word: value for value, word in enumerate(_ORDINALS.split(), 3)}

COUNT = "|".join(sorted(_COUNTS, key=len, reverse=True))
SCALE = "|".join(_SCALES)
# "3 quarters" are coins, so quarters are a fraction only in "three-quarters" and "a quarter".
PART = rf"half|halves|(?:{'|'.join(word for word in _PARTS if 'th' in word)})s?|quarter|(?<=-)quarters"
_PHRASE = re.compile(
    rf"(?P<sign>-|negative |minus )?(?P<number>(?:\d+(?:\.\d+)?(?= )|{COUNT}|half|an?(?= ))\b"
    rf"(?:[ -](?:(?:and )?(?:an? )?(?:{COUNT}|{SCALE}|{PART}))\b)*)(?P<unit>(?: (?!(?:or|and|pi)\b)[a-z]+)*)"
)


def in_digits(text: str) -> str:
    """A number that is written with words, as a fraction and without its unit. Other text comes back as it is."""
    phrase = _PHRASE.fullmatch(text.lower())
    if not phrase or not re.search(r"[b-z]{2}|[a-z]{3}", phrase["number"]):
        return text
    if re.match(r" (?:of|more|less|times|plus|minus|over|squared|cubed|point)\b", phrase["unit"]):
        return text
    words = re.split("[ -]", phrase["number"].replace("half a ", "half "))
    if phrase["unit"] and len(words) == 2 and words[1] in _PARTS and words[0] not in ("a", "one", "1"):
        words.pop()  # "4 fifth graders"
    value = _value(words)
    return text if value is None else str(-value if phrase["sign"] else value)


def _value(words: list[str]) -> Fraction | None:
    """Add up counts, as in "two hundred and five", unless they are a list, as in "two and five"."""
    total = group = whole = Fraction(0)  # `whole` is the two of "two and a half"
    room = None  # the next count must be less than this
    for word in words:
        if word in _SCALES:
            group, room = (group or Fraction(1)) * _SCALES[word], _SCALES[word]
            if room > 100:
                total, group = total + group, Fraction(0)
        elif parts := _PARTS.get(word.removesuffix("s")):
            group, whole = whole + (group or 1) / Fraction(parts), Fraction(0)
        elif word == "and":
            if room is None or room < 100:
                whole, group, room = group, Fraction(0), None
        elif word not in ("a", "an"):
            count = Fraction(_COUNTS.get(word, word))
            if room is not None and count >= room:
                return None
            group, room = group + count, 10 if word in _COUNTS and count >= 20 else 0
    return None if whole else total + group
