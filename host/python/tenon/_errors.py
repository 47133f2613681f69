"""The one exception that Tenon raises, and its kinds."""

import enum


class Status(enum.IntEnum):
    """The kind of a failure, numbered as in the C API."""

    OK = 0
    INVALID_ARGUMENT = 1
    FILE = 2
    INVALID_MODEL = 3
    UNSUPPORTED = 4
    NO_BACKEND = 5
    INVALID_INPUT = 6
    OUT_OF_MEMORY = 7
    PLUGIN = 8
    CANCELLED = 9
    INTERNAL = 10
    LIMIT = 11


class Error(Exception):
    """A failure in Tenon: `status` gives its kind and the message its cause."""

    status: Status
    message: str

    def __init__(self, status: int, message: str) -> None:
        super().__init__(status, message)
        self.status = Status(status)
        self.message = message

    def __str__(self) -> str:
        return self.message
