"""Kernel two-sample tests for endless streams, in constant memory."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .errors import DataError as DataError
    from .errors import MergeError as MergeError
    from .errors import OptionError as OptionError
    from .errors import StateError as StateError
    from .errors import StreamMMDWarning as StreamMMDWarning
    from .kernels import Gaussian as Gaussian
    from .kernels import Laplace as Laplace
    from .kernels import PerFeature as PerFeature
    from .moments import Moments as Moments
    from .result import Result as Result

# Names load on first use, so that `streammmd --help` does not wait for Numba.
_HOMES = {
    "DataError": "errors",
    "Gaussian": "kernels",
    "Laplace": "kernels",
    "MergeError": "errors",
    "Moments": "moments",
    "OptionError": "errors",
    "PerFeature": "kernels",
    "Result": "result",
    "StateError": "errors",
    "StreamMMDWarning": "errors",
}

__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f".{_HOMES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
