"""What can go wrong with an expression, when it is parsed and when it is worked out."""


class ExpressionSyntaxError(Exception):
    """`location` is the path, within the parsed data, of the string at fault."""

    def __init__(self, message: str, location: tuple[str | int, ...] = ()) -> None:
        super().__init__(message)
        self.message = message
        self.location = location


class ExpressionError(Exception):
    """`code` is `expression_error` or `result_too_large`."""

    def __init__(self, message: str, code: str = "expression_error") -> None:
        super().__init__(message)
        self.message = message
        self.code = code


def quote(source: str) -> str:
    """The expression on one short line, for a message."""
    line = " ".join(source[:1000].split())
    return f"`{line if len(line) <= 80 else line[:79] + '…'}`"


def failed(source: str, reason: str) -> ExpressionError:
    return ExpressionError(f"{quote(source)} {reason}")


def too_large(source: str, reason: str) -> ExpressionError:
    return ExpressionError(f"{quote(source)} {reason}", "result_too_large")


def large_list_misused(source: str) -> ExpressionError:
    return too_large(
        source,
        "uses a list above 8 MiB, which can only feed a loop, give its length or be the "
        "run's output",
    )
