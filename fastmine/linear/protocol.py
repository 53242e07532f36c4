"""scikit-learn's estimator protocol. Its modules are imported only when it makes the call."""

import sys
from dataclasses import fields
from functools import partial
from inspect import signature
from typing import Any, ClassVar, Literal, Self, TypeAlias

from fastmine._checks import one_of
from fastmine._extras import import_extra
from fastmine.errors import InputError
from fastmine.linear.design.labels import is_instance
from fastmine.linear.design.matrices import Floats

Request: TypeAlias = bool | str | None  # Wanted, not wanted, wanted under an alias, or an error.

_UNCHANGED = "$UNCHANGED$"  # As scikit-learn spells it.


class ScikitProtocol:
    """For a dataclass whose fields are its options."""

    __dataclass_fields__: ClassVar[dict[str, Any]]
    _role: ClassVar[str]
    _has_one_target: ClassVar[bool] = False

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, by name. `deep` is for scikit-learn, and changes nothing.

        Example:
            >>> import fastmine as fm
            >>> fm.Ridge(alpha=2).get_params()["alpha"]
            2
        """
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        """Change the named options from the next fit on, and give the model back.

        Raises:
            InputError: The model has no such option.

        Example:
            >>> import fastmine as fm
            >>> fm.Ridge().set_params(alpha=2)
            Ridge(alpha=2)
        """
        if unknown := options.keys() - self.get_params().keys():
            raise InputError(f"{type(self).__name__} has no option {min(unknown)!r}.")
        for name, value in options.items():
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        values = ((option, repr(getattr(self, option.name))) for option in fields(self))
        changed = sorted(f"{o.name}={text}" for o, text in values if text != repr(o.default))
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def __sklearn_tags__(self) -> Any:
        from sklearn import utils

        is_regressor = self._role == "regressor"
        return utils.Tags(
            estimator_type=self._role,
            target_tags=utils.TargetTags(
                required=True, multi_output=is_regressor and not self._has_one_target
            ),
            input_tags=utils.InputTags(sparse=True),
            regressor_tags=utils.RegressorTags() if is_regressor else None,
            classifier_tags=None if is_regressor else utils.ClassifierTags(),
            transformer_tags=utils.TransformerTags() if hasattr(self, "transform") else None,
        )

    def get_metadata_routing(self) -> Any:
        """The arguments beyond X and y that scikit-learn's tools are to pass to each method."""
        from sklearn.utils.metadata_routing import MetadataRequest, get_routing_for_object

        if hasattr(self, "_metadata_request"):  # Under this name, `clone` copies it.
            return get_routing_for_object(self._metadata_request)
        routing = MetadataRequest(owner=type(self).__name__)
        for method in filter(partial(hasattr, self), ("fit", "partial_fit", "score")):
            for name in list(signature(getattr(self, method)).parameters)[2:]:
                getattr(routing, method).add_request(param=name, alias=None)
        return routing

    def set_fit_request(
        self,
        *,
        sample_weight: Request = _UNCHANGED,
        coef_init: Request = _UNCHANGED,
        intercept_init: Request = _UNCHANGED,
        callback: Request = _UNCHANGED,
        groups: Request = _UNCHANGED,
    ) -> Self:
        """Say which arguments scikit-learn's metadata routing is to pass to `fit`.

        Each is True, False, the name to look for it under, or None to make passing it an error.
        """
        descent = {"coef_init": coef_init, "intercept_init": intercept_init, "callback": callback}
        return self._request("fit", sample_weight=sample_weight, groups=groups, **descent)

    def set_partial_fit_request(
        self, *, classes: Request = _UNCHANGED, sample_weight: Request = _UNCHANGED
    ) -> Self:
        """As `set_fit_request`, for `partial_fit`."""
        return self._request("partial_fit", classes=classes, sample_weight=sample_weight)

    def set_score_request(self, *, sample_weight: Request = _UNCHANGED) -> Self:
        """As `set_fit_request`, for `score`."""
        return self._request("score", sample_weight=sample_weight)

    def _request(self, method: str, **aliases: Request) -> Self:
        if not _setting("enable_metadata_routing", False):
            raise InputError(
                "This method is only available when metadata routing is enabled. "
                "Call sklearn.set_config(enable_metadata_routing=True) first."
            )
        routing = self.get_metadata_routing()
        for name, alias in aliases.items():
            if alias != _UNCHANGED:
                if name not in getattr(routing, method).requests:
                    raise InputError(f"{type(self).__name__}.{method} takes no {name}.")
                getattr(routing, method).add_request(param=name, alias=alias)
        self._metadata_request: Any = routing
        return self


class FrameOutput:
    """`set_output`, for an estimator that transforms."""

    def set_output(
        self, *, transform: Literal["default", "pandas", "polars"] | None = None
    ) -> Self:
        """Have `transform` give an array, or a data frame. None changes nothing."""
        if transform is not None:
            kind = one_of("transform", transform, ("default", "pandas", "polars"))
            self._sklearn_output_config = {"transform": kind}  # Under this name, `clone` copies it.
        return self

    def _as_output(self, values: Floats, names: Any, X: Any) -> Any:
        own = getattr(self, "_sklearn_output_config", {}).get("transform")
        kind = own or _setting("transform_output", "default")
        if kind == "polars":
            return import_extra(kind, extra=kind).DataFrame(values, names.tolist(), orient="row")
        if kind == "pandas":
            index = X.index if is_instance(X, "pandas", "DataFrame") else None
            return import_extra(kind, extra=kind).DataFrame(values, index, names, copy=False)
        return values


def _setting(name: str, default: Any) -> Any:
    """A global setting of scikit-learn, which only a program that loaded it can have changed."""
    return sys.modules["sklearn"].get_config()[name] if sys.modules.get("sklearn") else default
