"""Failures that reach the caller or the operator. A model's or a tool's mistakes go back to the model instead."""

from typing import Any, ClassVar


class SetupError(Exception):
    """A setting or an agent is wrong. The message holds the fix."""


class ApiError(Exception):
    """Answered in Google's error format."""

    code: ClassVar[int] = 500
    status: ClassVar[str] = "INTERNAL"

    def __init__(self, message: str, *details: dict[str, Any]) -> None:
        super().__init__(message)
        self.details = details
        # The turn's result so far, for the log.
        self.partial: Any = None

    def as_json(self) -> dict[str, Any]:
        body = {"code": self.code, "message": str(self), "status": self.status}
        return {"error": {**body, "details": self.details} if self.details else body}


class InvalidArgument(ApiError):
    code, status = 400, "INVALID_ARGUMENT"


class FailedPrecondition(ApiError):
    code, status = 400, "FAILED_PRECONDITION"


class NotFound(ApiError):
    code, status = 404, "NOT_FOUND"


class Aborted(ApiError):
    code, status = 409, "ABORTED"


class ResourceExhausted(ApiError):
    code, status = 429, "RESOURCE_EXHAUSTED"


class Unavailable(ApiError):
    """Google's clients resend on this one for minutes, so it never follows a side effect."""

    code, status = 503, "UNAVAILABLE"


class DeadlineExceeded(ApiError):
    code, status = 504, "DEADLINE_EXCEEDED"
