"""The one error that users see."""


class RollscopeError(Exception):
    """A fault that the user can mend. It is shown as its message alone, without a traceback."""

    def __str__(self) -> str:
        """It may quote the input, which must not steer a terminal. Its own further lines are indented."""
        lines = super().__str__().split("\n  ")
        return "\n  ".join("".join(each if each.isprintable() else " " for each in line) for line in lines)
