"""The answer to a question that the run can't speak for."""

from rollscope._base.words import phrase


class RefusalError(Exception):
    """`kind` is a key of the table [refusals] in the locale files, which says why and what to do."""

    def __init__(self, kind: str, **fields: object) -> None:
        self.reason = phrase(f"refusals.{kind}", **fields)
