"""The one exception that callers are expected to catch."""


class InputError(ValueError):
    """A file, array or option that CHAP cannot use. The message is one line and names the cause."""
