"""The failures that users are meant to see, each with its exit status."""


class Failure(Exception):
    """Its message is the whole report: no traceback is shown."""

    exit_status = 1


class InputError(Failure, ValueError):
    """Bad options or input."""

    exit_status = 2


class StoppedAtCheckpoint(Failure):
    """The run was asked to stop, and can be resumed."""

    exit_status = 75
