"""Keep text from becoming a formula in a spreadsheet. The macro as_cell does the same in SQL."""

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value
