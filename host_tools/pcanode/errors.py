"""The one error that users see."""


class UserError(ValueError):
    """A problem that the user can mend. The message is one line and says how."""
