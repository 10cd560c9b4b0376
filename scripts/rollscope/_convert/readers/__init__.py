"""One module per input format, each with `read(piece, context)`: see `_convert.reading`."""
