"""What intrinsics use from the compiler, which is imported only when one of them is compiled."""

from importlib import import_module
from typing import Any


class _Deferred:
    def __init__(self, module: str, name: str) -> None:
        self.resolve = lambda: getattr(import_module(f"fastmine._kernels.compiler.{module}"), name)

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # Tools look for these in whatever a module holds.
            raise AttributeError(attribute)
        return getattr(self.resolve(), attribute)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        return self.resolve()(*arguments, **keywords)


types: Any = _Deferred("arrays", "types")
array_view: Any = _Deferred("arrays", "array_view")
element_pointer: Any = _Deferred("arrays", "element_pointer")
Vector: Any = _Deferred("vector_type", "Vector")
