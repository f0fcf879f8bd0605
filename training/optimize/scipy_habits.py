"""SciPy's ways of calling a method, and of calling back."""

import functools
import inspect
import warnings
from collections.abc import Callable
from typing import Any, TypeVar, cast

from scipy.optimize import OptimizeResult, OptimizeWarning

from isl_envs import checks
from isl_envs.training.loop import says_stop

Function = TypeVar("Function", bound=Callable[..., OptimizeResult])

_OUR_NAMES = {"maxfev": "budget", "maxfun": "budget", "disp": "progress"}


def scipy_method(minimize: Function) -> Function:
    """Let `scipy.optimize.minimize` call it, which passes `x0` second and `bounds` by name."""

    @functools.wraps(minimize)
    def either_way(*positional: Any, **named: Any) -> OptimizeResult:
        if len(positional) == 2 and "bounds" in named:
            named = {_OUR_NAMES.get(name, name): value for name, value in named.items()}
            for name in ("jac", "hess", "hessp", "tol"):
                if named.pop(name, None) is not None:
                    warnings.warn(f"isl_envs.minimize ignores {name}.", OptimizeWarning, 3)
            callback = named.get("callback")
            if callback and _parameters(callback) != ["intermediate_result"]:
                named["callback"] = lambda xk: callback(xk)
            named["x0"], positional = positional[1], positional[:1]
        checks.keywords("minimize", minimize, named)
        return minimize(*positional, **named)

    return cast(Function, either_way)


def stopper(callback: Callable[..., Any]) -> Callable[[OptimizeResult], bool]:
    """Pass a callback what its parameter's name asks for, and say whether it wants to stop."""
    if not callable(callback):
        raise checks.WrongType(f"callback must be a function, not {callback!r}.")
    names = _parameters(callback)

    def wants_to_stop(found: OptimizeResult) -> bool:
        try:
            if names == ["intermediate_result"]:
                return says_stop(callback(intermediate_result=found))
            return says_stop(callback(found.x if names[:1] == ["xk"] else found))
        except StopIteration:
            return True

    return wants_to_stop


def _parameters(function: Callable[..., Any]) -> list[str]:
    try:
        return list(inspect.signature(function).parameters)
    except ValueError:  # some built-in functions do not tell
        return []
