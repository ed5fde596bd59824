"""Names as people type them: which look the same, and the form in which they are searched."""

import re
import unicodedata

# Unicode's default ignorable code points: joiners, direction marks, soft hyphens, selectors and fillers.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufff8\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)
# What keyboards and word processors put for an apostrophe or a hyphen, and the blank Braille cell.
_PUNCTUATION = str.maketrans(
    dict.fromkeys("‘’ʻʼ′´", "'") | dict.fromkeys("‐‑‒–−", "-") | dict.fromkeys("“”", '"') | {"\u2800": " "}
)
# Cyrillic, then Greek, letters that common fonts draw exactly as Latin ones.
_LATIN_TWINS = str.maketrans(
    "АВЕЅІЈКМНОРСТХУҮԚԜӀаеѕіјорсхуһԁԛԝ" + "ΑΒΕΖΗΙΚΜΝΟΡΤΥΧοϳ",
    "ABESIJKMHOPCTXYYQWIaesijopcxyhdqw" + "ABEZHIKMNOPTYXoj",
)
# Letters that people type without their stroke or ligature, and that Unicode does not take apart.
_PLAIN_LETTERS = str.maketrans(
    {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe", "þ": "th"}
)


def skeleton(name: str) -> str:
    """Equal for names that look the same. It is for comparing, never for showing.

    Case, accents, 0 and O, and 1 and l all still count, since they tell opaque ids apart and can be seen.
    """
    return unicodedata.normalize("NFC", _tidied(name).translate(_LATIN_TWINS))


def searchable(text: str) -> str:
    """Without case or accents. A name matches if `searchable(query) in searchable(name)`."""
    if text.isascii():
        return " ".join(text.lower().split())
    letters = (letter for letter in _tidied(text).casefold() if not unicodedata.combining(letter))
    return "".join(letters).translate(_PLAIN_LETTERS)


def _tidied(text: str) -> str:
    # Punctuation goes before decomposing, which splits an acute accent, and after, which yields more of it.
    visible = _INVISIBLE.sub("", text).translate(_PUNCTUATION)
    return " ".join(unicodedata.normalize("NFKD", visible).translate(_PUNCTUATION).split())
