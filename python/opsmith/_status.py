"""The outcome for one item of a batch."""

import enum


class Status(enum.IntEnum):
    """The values in the `uint8` array that `return_status=True` adds to a result."""

    OK = 0
    SINGULAR = 1
    NOT_POSITIVE_DEFINITE = 2
    NOT_FINITE = 3
    NOT_CONVERGED = 4
    OUT_OF_RANGE = 5
    NEGATIVE_EIGENVALUE = 6
    INDEX_OUT_OF_RANGE = 7
    DIVISION_BY_ZERO = 8


REASONS = {
    Status.SINGULAR: "is singular",
    Status.NOT_POSITIVE_DEFINITE: "is not positive definite",
    Status.NOT_FINITE: "is not finite",
    Status.NOT_CONVERGED: "did not converge",
    Status.OUT_OF_RANGE: "is out of range",
    Status.NEGATIVE_EIGENVALUE: "has a negative eigenvalue",
    Status.INDEX_OUT_OF_RANGE: "has an index out of range",
    Status.DIVISION_BY_ZERO: "divides by zero",
}
