"""What scikit-learn asks of an estimator. Its base class would take a second to import."""

import inspect
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from sklearn.utils import Tags


class Estimator:
    """An object whose `__init__` stores each argument under its own name."""

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments by name. With `deep`, also those of estimators among them, as `a__b`."""
        params = {name: getattr(self, name) for name in self._defaults()}
        for name, value in list(params.items()) if deep else []:
            if hasattr(value, "get_params") and not isinstance(value, type):
                params |= {f"{name}__{key}": inner for key, inner in value.get_params().items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """Change arguments, named as `get_params` names them."""
        for key in sorted(params):  # an estimator comes before its own arguments
            name, _, inner = key.partition("__")
            if name not in self._defaults():
                raise ValueError(
                    f"{type(self).__name__} has no argument {name!r}; "
                    f"it takes {', '.join(self._defaults())}"
                )
            if inner:
                getattr(self, name).set_params(**{inner: params[key]})
            else:
                setattr(self, name, params[key])
        return self

    def __repr__(self) -> str:
        changed = (
            f"{name}={getattr(self, name)!r}"
            for name, default in self._defaults().items()
            if repr(getattr(self, name)) != repr(default)
        )
        return f"{type(self).__name__}({', '.join(changed)})"

    def __sklearn_tags__(self) -> "Tags":
        from sklearn.utils import Tags, TargetTags

        return Tags(estimator_type="clusterer", target_tags=TargetTags(required=False))

    @classmethod
    def _defaults(cls) -> dict[str, Any]:
        return {
            name: argument.default
            for name, argument in sorted(inspect.signature(cls).parameters.items())
            if argument.kind not in (argument.VAR_POSITIONAL, argument.VAR_KEYWORD)
        }


def check_is_fitted(model: Estimator) -> None:
    if not hasattr(model, "labels_"):
        from sklearn.exceptions import NotFittedError

        raise NotFittedError(f"this {type(model).__name__} is not fitted yet; call fit first")
