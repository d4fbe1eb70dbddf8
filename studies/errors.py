"""The one exception that users are meant to see."""


class InputError(ValueError):
    """A user's mistake, told in one sentence that names the file, the cause and the remedy."""


def users_mistake(error: BaseException | None) -> InputError | OSError | None:
    """The user's mistake behind an error, if any. MONAI wraps whatever a transform or a config raises."""
    while error is not None and not isinstance(error, InputError | OSError):
        error = error.__cause__
    return error


def one_sentence(error: InputError | OSError) -> str:
    """A user's mistake as they are to read it."""
    if isinstance(error, OSError):
        return f"{error.filename or 'A file'}: {error.strerror or error}; check the path, its rights and the disk."
    return str(error)
