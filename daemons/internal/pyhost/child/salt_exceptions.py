"""Stands in for salt.exceptions."""

import json
from typing import Any


class SaltException(Exception):
    def __init__(self, message: Any = "") -> None:
        self.message = self.strerror = str(message)
        super().__init__(self.message)


class CommandExecutionError(SaltException):
    def __init__(self, message: Any = "", info: Any = None) -> None:
        self.error, self.info = str(message), info
        if info:
            stop = "" if self.error.endswith((".", "?", "!")) else "."
            message = f"{message}{stop} Additional info follows:\n\n{json.dumps(info, indent=4, default=str)}"
        super().__init__(message)
        self.strerror_without_changes = self.strerror


class SaltInvocationError(SaltException, TypeError):
    pass


class ArgumentValueError(CommandExecutionError):
    pass


class CheckError(CommandExecutionError):
    pass


class SaltRenderError(SaltException):
    def __init__(self, message: Any, line_num: Any = None, *args: Any, **kwargs: Any) -> None:
        self.error, self.line_num = message, line_num
        super().__init__(f"{message}; line {line_num}" if line_num else message)


class SaltCloudException(SaltException):
    pass


def _define(base: type, names: str) -> None:
    for name in names.split():
        globals()[name] = type(name, (base,), {"__module__": __name__})


_define(
    SaltException,
    """AuthenticationError AuthorizationError CommandNotFoundError EauthAuthenticationError FileLockError LoaderError
    MinionError NotImplemented PkgParseError SaltCacheError SaltClientError SaltConfigurationError SaltMasterError
    SaltReqTimeoutError SaltRunnerError SaltTimeoutError SaltWheelError TemplateError TimedProcTimeoutError
    TimeoutError""",
)
_define(
    SaltCloudException,
    "SaltCloudConfigError SaltCloudExecutionFailure SaltCloudExecutionTimeout SaltCloudNotFound SaltCloudSystemExit",
)
