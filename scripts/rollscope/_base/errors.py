"""The one error that users see."""


class RollscopeError(Exception):
    """A fault that the user can mend. It is shown as its message alone, without a traceback."""
