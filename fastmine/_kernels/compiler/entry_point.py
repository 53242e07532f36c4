"""The function through which Python calls a kernel: it checks and unpacks the arguments.

Numba's own wrapper calls into Numba, and depends on the version of Python. This one uses CPython's
stable ABI, and takes all else that it must know from its `Bindings`.
"""

from typing import Any

from llvmlite import ir
from numba import from_dtype, types
from numba.core import cgutils
from numba.core.compiler import CompileResult

from fastmine._kernels.compiler.arrays import array_view
from fastmine._kernels.loader import Bindings
from fastmine._kernels.signatures import (
    ArgumentType,
    ArrayType,
    ScalarType,
    Signature,
    StructureType,
)

I32, I64, VOID = ir.IntType(32), ir.IntType(64), ir.VoidType()
POINTER, DOUBLE = ir.IntType(8).as_pointer(), ir.DoubleType()
_METH_VARARGS, _PY_EQ = 1, 2

# NumPy's array struct, after the object's header, and two of its flags.
_ARRAY = ir.LiteralStructType([POINTER, I32, I64.as_pointer(), *[POINTER] * 3, I32])
_DATA, _NDIM, _SHAPE, _STRIDES, _BASE, _DTYPE, _FLAGS = range(7)
_C_CONTIGUOUS, _WRITEABLE = 0x1, 0x400


def numba_type(argument: ArgumentType) -> types.Type:
    if isinstance(argument, ScalarType):
        return getattr(types, argument.name)
    if isinstance(argument, ArrayType):
        dtype = from_dtype(argument.dtype)
        return types.Array(dtype, argument.ndim, "C", readonly=not argument.writable)
    return types.BaseTuple.from_types(list(map(numba_type, argument.fields)), argument.tuple_class)


def emit_entry_point(
    module: ir.Module, name: str, body: CompileResult, signature: Signature, gil: bool
) -> None:
    """Add to `module` a `PyMethodDef` called `name`, for a function that runs `body`."""
    function = ir.Function(module, ir.FunctionType(POINTER, [POINTER, POINTER]), "entry_point")
    entry = _EntryPoint(function, body.target_context)
    entry.give(entry.run(body, entry.read_arguments(signature), gil), body.signature.return_type)
    fields = [entry.text(body.fndesc.qualname), function, I32(_METH_VARARGS), POINTER(None)]
    cgutils.global_constant(module, name, ir.Constant.literal_struct(fields), linkage="")


class _EntryPoint:
    """Emits `PyObject *entry_point(PyObject *bindings, PyObject *arguments)`."""

    def __init__(self, function: ir.Function, context: Any) -> None:
        self.context, self.builder = context, ir.IRBuilder(function.append_basic_block())
        self.bindings, self.arguments = function.args
        self.array_class = self.binding("array_class")
        self.header_bytes = self.call("PyLong_AsLongLong", I64, self.binding("header_bytes"))
        self.mismatch = function.append_basic_block()
        with self.builder.goto_block(self.mismatch):
            self.call("PyErr_Clear", VOID)
            otherwise = self.binding("otherwise")
            self.builder.ret(self.call("PyObject_CallObject", POINTER, otherwise, self.arguments))

    def call(self, name: str, result: ir.Type, *arguments: ir.Value, more: Any = None) -> ir.Value:
        """Call a function of CPython's. `more` lists the further arguments of a variadic one."""
        fixed = [argument.type for argument in arguments]
        prototype = ir.FunctionType(result, fixed, var_arg=more is not None)
        function = cgutils.get_or_insert_function(self.builder.module, prototype, name)
        return self.builder.call(function, [*arguments, *(more or ())])

    def item(self, items: ir.Value, index: int) -> ir.Value:
        return self.call("PyTuple_GetItem", POINTER, items, I64(index))

    def binding(self, name: str) -> ir.Value:
        return self.item(self.bindings, Bindings._fields.index(name))

    def text(self, text: str) -> ir.Value:
        return self.context.insert_const_string(self.builder.module, text)

    def require(self, value: ir.Value, expected: ir.Value) -> None:
        matched = self.builder.append_basic_block()
        is_equal = self.builder.icmp_unsigned("==", value, expected)
        self.builder.cbranch(is_equal, matched, self.mismatch)
        self.builder.position_at_end(matched)

    def read_arguments(self, signature: Signature) -> list[ir.Value]:
        return self.read_fields(self.arguments, signature, self.binding("parameters"))

    def read(self, value: ir.Value, declared: ArgumentType, bound: ir.Value) -> ir.Value:
        """Unpack `value` as the type `declared`, which `bound` is at run time."""
        if isinstance(declared, ArrayType):
            return self.read_array(value, declared, self.item(bound, 0))
        self.require(self.call("PyObject_IsInstance", I32, value, self.item(bound, 0)), I32(1))
        if isinstance(declared, StructureType):
            fields = self.read_fields(value, declared.fields, bound)
            return self.context.make_tuple(self.builder, numba_type(declared), fields)
        scalar = self.read_scalar(value, numba_type(declared))
        self.require(self.call("PyErr_Occurred", POINTER), POINTER(None))  # An overflow
        return scalar

    def read_fields(self, items: ir.Value, fields: Signature, bound: ir.Value) -> list[ir.Value]:
        self.require(self.call("PyTuple_Size", I64, items), I64(len(fields)))
        bound_fields = self.item(bound, 1)
        return [
            self.read(self.item(items, index), field, self.item(bound_fields, index))
            for index, field in enumerate(fields)
        ]

    def read_scalar(self, value: ir.Value, declared: types.Type) -> ir.Value:
        if declared == types.boolean:
            return self.builder.icmp_signed(">", self.call("PyObject_IsTrue", I32, value), I32(0))
        if declared == types.float64:
            return self.call("PyFloat_AsDouble", DOUBLE, value)
        integer = self.call("PyNumber_Long", POINTER, value)
        convert = "PyLong_AsLongLong" if declared.signed else "PyLong_AsUnsignedLongLong"
        number = self.call(convert, I64, integer)
        self.call("Py_DecRef", VOID, integer)
        return number

    def read_array(self, value: ir.Value, declared: ArrayType, dtype: ir.Value) -> ir.Value:
        builder = self.builder
        header_end = builder.gep(value, [self.header_bytes])
        words = builder.bitcast(header_end, POINTER.as_pointer())
        its_class = builder.load(builder.gep(words, [I64(-1)]))
        self.require(self.call("PyType_IsSubtype", I32, its_class, self.array_class), I32(1))

        def field(index: int) -> ir.Value:
            fields = builder.bitcast(header_end, _ARRAY.as_pointer())
            return builder.load(builder.gep(fields, [I32(0), I32(index)]))

        flags = I32(_C_CONTIGUOUS | _WRITEABLE * declared.writable)
        self.require(builder.and_(field(_FLAGS), flags), flags)
        self.require(field(_NDIM), I32(declared.ndim))
        is_equal = self.call("PyObject_RichCompareBool", I32, field(_DTYPE), dtype, I32(_PY_EQ))
        self.require(is_equal, I32(1))
        shape = (builder.load(builder.gep(field(_SHAPE), [I64(i)])) for i in range(declared.ndim))
        return array_view(self.context, builder, numba_type(declared), field(_DATA), *shape)

    def run(self, body: CompileResult, values: list[ir.Value], gil: bool) -> ir.Value:
        """Call the kernel's body, and give its result or raise its error."""
        builder, returns, takes = self.builder, body.signature.return_type, body.signature.args
        callee = self.context.declare_function(builder.module, body.fndesc)
        thread = None if gil else self.call("PyEval_SaveThread", POINTER)
        # Inlined after so many checks, the body would be taken for code that seldom runs.
        status, result = self.context.call_conv.call_function(
            builder, callee, returns, takes, values, attrs=("noinline",)
        )
        if thread is not None:
            self.call("PyEval_RestoreThread", VOID, thread)
        with builder.if_then(status.is_error, likely=False):
            data, size = cgutils.unpack_tuple(builder, builder.load(status.excinfoptr), 2)
            error = self.call("PyBytes_FromStringAndSize", POINTER, data, builder.sext(size, I64))
            raiser, format_ = self.binding("raise_pickled"), self.text("N")
            builder.ret(self.call("PyObject_CallFunction", POINTER, raiser, format_, more=[error]))
        return result

    def give(self, result: ir.Value, returns: types.Type) -> None:
        format_, values = self.boxing(result, returns)
        self.builder.ret(self.call("Py_BuildValue", POINTER, self.text(format_), more=values))

    def boxing(self, value: ir.Value, kind: types.Type) -> tuple[str, list[ir.Value]]:
        """The format and the values from which `Py_BuildValue` makes a Python object."""
        if kind == types.none:
            return "", []
        if isinstance(kind, types.BaseTuple):
            members = cgutils.unpack_tuple(self.builder, value, len(kind))
            formats, values = zip(*map(self.boxing, members, kind), strict=True)
            return f"({''.join(formats)})", [part for parts in values for part in parts]
        if isinstance(kind, types.Boolean):
            return "N", [self.call("PyBool_FromLong", POINTER, self.builder.zext(value, I64))]
        if isinstance(kind, types.Float):
            return "d", [self.context.cast(self.builder, value, kind, types.float64)]
        letter, wide = ("K", types.uint64) if kind == types.uint64 else ("L", types.int64)
        return letter, [self.context.cast(self.builder, value, kind, wide)]
