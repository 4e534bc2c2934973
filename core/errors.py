"""The errors and warnings that mixcheck raises on purpose."""


class MixcheckError(ValueError):
    """Base of every error that mixcheck raises on purpose."""


class InputError(MixcheckError):
    """The data, a file or an option cannot be used. The message gives the cause and the remedy."""


class DegenerateFitError(MixcheckError):
    """Every start collapsed, so there is no regular maximum to return."""


class UnavailableError(MixcheckError):
    """A result cannot give what was asked of it. The message says why."""


class SlowWarning(UserWarning):
    """A call may take minutes. The message says why, and what would be faster."""
