"""Making machine code callable, whether it came in the wheel, from the cache or from the compiler.

The code is an object file, which LLVM links against the running process. It uses only the C
library, CPython's stable ABI and NumPy's array struct, so it suits every version of each.
"""

import ctypes
import pickle
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, NoReturn

import numpy as np
from llvmlite import binding as llvm

from fastmine._kernels.signatures import Signature, StructureType

_new_function = ctypes.PYFUNCTYPE(
    ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p
)(("PyCFunction_NewEx", ctypes.pythonapi))


def _raise_pickled(error: bytes) -> NoReturn:
    kind, arguments, *_ = pickle.loads(error)
    raise kind(*arguments or ())


class Bindings(NamedTuple):
    """All that a kernel's code must know of this process, which it is handed with each call."""

    parameters: StructureType
    otherwise: Callable[..., Any]  # Gets the call when the arguments are of other types.
    raise_pickled: Callable[[bytes], NoReturn] = _raise_pickled
    array_class: type = np.ndarray
    header_bytes: int = object.__basicsize__  # An object's header ends with its class.


def link(
    name: str, code: bytes, signature: Signature, otherwise: Callable[..., Any]
) -> Callable[..., Any]:
    """The function that the `PyMethodDef` called `name` in `code` describes."""
    bindings = Bindings(StructureType(tuple, signature), otherwise)
    return _new_function(_address(name, code), bindings, None)


@cache
def _address(name: str, code: bytes) -> int:
    engine = _engine()
    engine.add_object_file(llvm.ObjectFileRef.from_data(code))
    engine.finalize_object()
    return engine.get_global_value_address(name)


@cache
def _engine() -> llvm.ExecutionEngine:
    """It owns the linked code, so it lives as long as the process."""
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    machine = llvm.Target.from_triple(llvm.get_process_triple()).create_target_machine(jit=True)
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), machine)
