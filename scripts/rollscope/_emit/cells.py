"""Keep text from becoming a formula in a spreadsheet."""

import pyarrow as pa
import pyarrow.compute as pc

_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def as_cell(value: object) -> object:
    return f"'{value}" if isinstance(value, str) and value.startswith(_FORMULA_STARTS) else value


def as_cells(texts: pa.ChunkedArray) -> pa.ChunkedArray:
    is_formula = pc.is_in(pc.utf8_slice_codeunits(texts, 0, 1), pa.array(_FORMULA_STARTS))
    if not pc.any(is_formula).as_py():
        return texts
    return pc.if_else(is_formula, pc.binary_join_element_wise("'", texts, ""), texts)
