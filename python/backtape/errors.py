"""The exceptions that ops raise, one for each status code."""

__all__ = [
    "AbortedError",
    "AlreadyExistsError",
    "CancelledError",
    "DataLossError",
    "DeadlineExceededError",
    "FailedPreconditionError",
    "InternalError",
    "InvalidArgumentError",
    "NotFoundError",
    "OpError",
    "OutOfRangeError",
    "PermissionDeniedError",
    "ResourceExhaustedError",
    "UnauthenticatedError",
    "UnavailableError",
    "UnimplementedError",
    "UnknownError",
]


class OpError(Exception):
    """The base of all errors that the library reports."""

    error_code = 2

    @property
    def message(self) -> str:
        """What went wrong."""
        return str(self)


class CancelledError(OpError):
    """The work was called off."""

    error_code = 1


class UnknownError(OpError):
    """An error of no other kind."""

    error_code = 2


class InvalidArgumentError(OpError):
    """An argument has a dtype, a shape or a value that the op does not take."""

    error_code = 3


class DeadlineExceededError(OpError):
    """Time ran out."""

    error_code = 4


class NotFoundError(OpError):
    """There is no such op, gradient or device."""

    error_code = 5


class AlreadyExistsError(OpError):
    """The op or the gradient has been registered before."""

    error_code = 6


class PermissionDeniedError(OpError):
    """The caller may not do this."""

    error_code = 7


class ResourceExhaustedError(OpError):
    """Memory or another resource ran out."""

    error_code = 8


class FailedPreconditionError(OpError):
    """Something is not in the state that the call needs."""

    error_code = 9


class AbortedError(OpError):
    """A conflict ended the work."""

    error_code = 10


class OutOfRangeError(OpError):
    """A position lies past the end."""

    error_code = 11


class UnimplementedError(OpError):
    """The op is not available for this dtype or device."""

    error_code = 12


class InternalError(OpError):
    """A fault in backtape itself."""

    error_code = 13


class UnavailableError(OpError):
    """A device or a service cannot be used at present."""

    error_code = 14


class DataLossError(OpError):
    """Data is damaged."""

    error_code = 15


class UnauthenticatedError(OpError):
    """The caller's identity is not established."""

    error_code = 16


_BY_CODE = {error.error_code: error for error in OpError.__subclasses__()}


def _from_status(code: int, message: bytes) -> OpError:
    return _BY_CODE.get(code, UnknownError)(message.decode(errors="replace"))
