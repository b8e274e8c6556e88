"""The numbers of lists, as digits, letters or Roman numerals."""

_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def numeral(count: int, style: str) -> str:
    """A list's number in one of Word's styles, such as "decimal", "lowerLetter" or "upperRoman"."""
    text = str(count)
    if style.endswith("Letter") and 0 < count < 1000:
        text = chr(ord("a") + (count - 1) % 26) * ((count - 1) // 26 + 1)
    elif style.endswith("Roman") and 0 < count < 4000:
        text = ""
        for letters, value in _ROMAN.items():
            times, count = divmod(count, value)
            text += letters * times
    return text.upper() if style.startswith("upper") else text.zfill(2 * (style == "decimalZero"))
