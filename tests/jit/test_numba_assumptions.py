"""What tabrl assumes of Numba's private API. Most of these would otherwise fail in silence after an upgrade."""

import ast
import ctypes
import gc
import pickle
from pathlib import Path

import llvmlite.binding
import numba
import numpy as np
import pytest
from numba import types
from numba.core import codegen, compiler, compiler_machinery, lowering, typed_passes, untyped_passes
from numba.extending import intrinsic

import tabrl.jit
from tabrl.jit import branches, numba_internals
from tabrl.jit.compiling import inlined
from tabrl.jit.numba_internals import CALLEE, Callee, CalleeOptions, CFunction, LeanCompiler, MachineCode, compiler_lock
from tabrl.jit.simulators.generator import PythonGenerator, new_generator
from tabrl.jit.user_code.checks.lowering import CheckedLower
from tabrl.jit.user_code.checks.pipeline import CHECKED_CALLEE, CheckedCompiler
from tabrl.jit.user_code.linked_arrays import LARGEST_EMBEDDED, linked
from tabrl.jit.user_code.snapshot import Snapshot
from tabrl.jit.user_code.unsupported import Unsupported, one_line

JIT = Path(tabrl.jit.__file__).parent
OTHER_MODULES = {
    path: ast.parse(path.read_text("utf-8")) for path in JIT.rglob("*.py") if path.stem != "numba_internals"
}
PUBLIC = {"numba", "numba.extending", "numba.types"}


def nodes_of(*kinds):
    return [
        (path.name, node) for path, tree in OTHER_MODULES.items() for node in ast.walk(tree) if isinstance(node, kinds)
    ]


def test_only_one_module_imports_numbas_private_parts():
    imported = {(file, alias.name) for file, node in nodes_of(ast.Import) for alias in node.names}
    for file, node in nodes_of(ast.ImportFrom):
        if node.module == "numba":
            imported |= {(file, f"numba.{alias.name}") for alias in node.names}
        elif not node.level:
            imported.add((file, node.module))
    assert {(file, name) for file, name in imported if name.startswith("numba") and name not in PUBLIC} == set()
    reached = {node.attr for _, node in nodes_of(ast.Attribute) if getattr(node.value, "id", None) == "numba"}
    assert reached <= {*numba.__all__, "carray", "config", "__version__"}


def test_only_one_module_touches_numbas_private_attributes():
    """Any other name with an underscore is read from `self`, or belongs to a named tuple."""
    private = {
        (file, node.attr)
        for file, node in nodes_of(ast.Attribute)
        if node.attr.startswith("_")
        and not node.attr.endswith("__")
        and ast.unparse(node.value) not in ("self", "super()")
    }
    ours = {"_fields", "_field_defaults", "_make", "_views"}
    assert {(file, name) for file, name in private if name not in ours} == set()


@pytest.mark.parametrize(
    "ours, base, names",
    [
        (
            numba_internals._CalleeLibrary,
            codegen.JITCodeLibrary,
            "_optimize_functions finalize _get_module_for_linking",
        ),
        (numba_internals._ModulePassesLibrary, codegen.JITCodeLibrary, "_optimize_functions"),
        (numba_internals._Passes, compiler_machinery.PassManager, "_runPass"),
        (numba_internals._SealedLibrary, codegen.JITCodeLibrary, "_optimize_final_module"),
        (numba_internals.CalleeCompiler, compiler.CompilerBase, "define_pipelines"),
        (
            CheckedLower,
            lowering.Lower,
            "init pre_lower lower_inst lower_assign lower_expr lower_binop lower_call lower_print "
            "lower_getitem lower_setitem",
        ),
    ],
)
def test_our_overrides_are_these_and_no_others(ours, base, names):
    """One that Numba has renamed would never be called, and one that it has added would be called by accident."""
    methods = {name for kind in ours.__mro__ if kind.__module__.startswith("tabrl") for name in vars(kind)}
    assert {name for name in methods if not name.startswith("__") and callable(getattr(base, name, None))} == set(
        names.split()
    )


@compiler_lock()
def c_function(function):
    return CFunction.compile(function)


def call(function, *arguments):
    return ctypes.CFUNCTYPE(*[ctypes.c_int64] * (1 + len(arguments)))(function.address)(*arguments)


def llvm_of(dispatcher, *arguments):
    dispatcher.compile(arguments)
    return dispatcher.overloads[arguments].library.get_llvm_str()


# Callees.


def test_a_callee_is_optimised_and_made_into_machine_code_only_in_its_caller():
    inner = numba.njit(forceinline=True, **CALLEE)(lambda x: x * 1 * 3)
    left = numba.njit(forceinline=True, **CALLEE)(lambda x: inner(x) + 1)
    both = numba.njit(forceinline=True, **CALLEE)(lambda x: inner(x) + left(x))
    outer = numba.njit(no_cfunc_wrapper=True)(lambda x: both(x) * left(x))
    assert outer(2) == (6 + 7) * 7
    [result] = inner.overloads.values()
    assert result.library.get_llvm_str().count(" = mul ") == 2
    assert not result.library.get_pointer_to_function(result.fndesc.mangled_name)
    assert result.fndesc.mangled_name not in llvm_of(outer, types.int64)


def is_machine_code_of_its_own(code, name):
    [library] = {library for library in code._linking_libraries if name in library.name}
    return not isinstance(library, numba_internals._CalleeLibrary)


def test_numbas_overloads_are_callees_in_our_code_and_in_no_other():
    ours = c_function(lambda x: max(np.int8(x), np.int16(3)))
    assert call(ours, 5) == 5
    assert not is_machine_code_of_its_own(ours._library, "ol_max")
    other = numba.njit(lambda x: max(np.int8(x), np.int16(3)))
    assert other(5) == 5
    assert is_machine_code_of_its_own(other.overloads[types.int64,].library, "ol_max")


def test_each_function_is_compiled_in_its_own_copy_of_the_context():
    numba.njit(**CHECKED_CALLEE)(lambda x: x).compile((types.int64,))
    assert not {"get_executable", "add_dynamic_addr"} & vars(numba_internals.cpu_target.target_context).keys()


@pytest.mark.parametrize(
    "pipeline, gone",
    [
        (LeanCompiler, untyped_passes.ReconstructSSA),
        (CheckedCompiler, untyped_passes.InlineClosureLikes),
        (CheckedCompiler, typed_passes.NativeLowering),
    ],
)
def test_a_pass_that_is_edited_must_be_in_the_pipeline(pipeline, gone, monkeypatch):
    define = compiler.DefaultPassBuilder.define_nopython_pipeline

    def without(state):
        manager = define(state)
        manager.passes = [(kind, about) for kind, about in manager.passes if kind is not gone]
        return manager

    monkeypatch.setattr(compiler.DefaultPassBuilder, "define_nopython_pipeline", without)
    monkeypatch.setattr(numba_internals.CalleeCompiler, "_pipelines", {})
    with pytest.raises(ValueError, match="not in list"):
        Callee(lambda x: x, (types.int64,), CalleeOptions(True, False, False, "numpy", pipeline))


def called_through_callee(function, **options):
    options = CalleeOptions(
        **{"inline": True, "allocates": False, "boundscheck": False, "error_model": "numpy"} | options
    )

    @intrinsic
    def emit(typing_context, array):
        callee = Callee(function, (array,), options)
        return callee.signature, lambda context, builder, _, arguments: callee.emit_call(context, builder, arguments)

    return numba.njit(no_cfunc_wrapper=True)(lambda array: emit(array))(np.zeros(3)[:1])


def test_a_callees_options_take_effect():
    assert called_through_callee(lambda array: 1 / array[1]) == np.inf
    with pytest.raises(ZeroDivisionError):
        called_through_callee(lambda array: 1 / array[1], error_model="python")
    with pytest.raises(IndexError):
        called_through_callee(lambda array: array[1], boundscheck=True)
    with pytest.raises((numba.NumbaError, RuntimeError), match="NRT"):
        called_through_callee(lambda array: len([array[0]]))


# The checks in users' code.


def overflows_in_try(x):
    try:
        return x * x
    except Exception:
        return -1


square = numba.njit(**CHECKED_CALLEE)(lambda x: x * x)


def helper_overflows_in_try(x):
    try:
        return square(x)
    except Exception:
        return -1


def own_error_in_try(x):
    try:
        return 45 // (x * x - 4)
    except Exception:
        return -1


def checked(function):
    callee = numba.njit(**CHECKED_CALLEE)(function)
    return numba.njit(no_cfunc_wrapper=True)(lambda x: callee(x))


def test_a_check_is_not_swallowed_by_the_users_except():
    with pytest.raises(OverflowError):
        checked(overflows_in_try)(2**40)


def test_the_users_except_still_works_after_a_check():
    assert list(map(checked(own_error_in_try), [2, 3])) == [-1, 9]


def test_a_helpers_check_is_not_swallowed_either():
    function = checked(helper_overflows_in_try)
    assert function(3) == 9
    with pytest.raises(RuntimeError, match="within a try"):
        function(2**40)


def set_on_one_path(x):
    if x:
        y = 1
    return y + sum([x * x for x in range(3)])  # the comprehension puts x aside


def test_the_rewriting_pass_runs_and_knows_where_variables_are_set():
    function = checked(set_on_one_path)
    assert function(1) == 1 + 0 + 1 + 4
    with pytest.raises(UnboundLocalError):
        function(0)


# Machine code on disk.


def test_machine_code_survives_pickling():
    with compiler_lock():
        code = MachineCode.compile(lambda x: x + 1, (types.int64,), nogil=True, allocates=False)
        assert MachineCode.deserialize(pickle.loads(numba_internals.pickled(code.serialize()))).call(41) == 42


def test_a_c_function_survives_pickling_and_exports_nothing_else():
    double = numba.njit(**CALLEE)(lambda x: 2 * x)
    function = c_function(lambda x: double(x) + 1)
    assert [
        symbol.name for symbol in function._library.get_defined_functions() if symbol.linkage.name != "internal"
    ] == [function._symbol]
    with compiler_lock():
        assert call(CFunction.deserialize(pickle.loads(numba_internals.pickled(function.serialize()))), 20) == 41


LARGE = np.arange(LARGEST_EMBEDDED // 8 + 1)


def test_code_that_holds_an_address_is_never_cached():
    read = numba.njit(**CHECKED_CALLEE)(lambda k: LARGE[k])
    function = c_function(lambda k: read(k))
    assert call(function, 5) == 5
    assert function.serialize() is None
    assert MachineCode.compile(lambda k: read(k), (types.int64,), nogil=True, allocates=False).serialize() is None


def test_code_that_recurses_through_a_pointer_is_never_cached():
    @numba.njit(no_cfunc_wrapper=True)
    def factorial(n, unused=None):
        return 1 if n == 0 else n * factorial(n - 1, 0)

    function = c_function(lambda n: factorial(n))
    assert call(function, 5) == 120
    assert function.serialize() is None


def test_a_linked_array_and_the_largest_embedded_one_need_no_address():
    by_name = linked(LARGE + 1)
    embedded = np.full(LARGEST_EMBEDDED // 8, 7)
    read = numba.njit(**CHECKED_CALLEE)(lambda k: by_name[k] * embedded[k])
    function = c_function(lambda k: read(k))
    assert call(function, 5) == 42
    assert function.serialize() is not None


def test_the_cache_key_names_the_processor():
    assert llvmlite.binding.get_host_cpu_name() in numba_internals.target_machine()


# The rest.


def test_numbas_samplers_and_numpys_read_our_bit_generator_alike():
    """Each of the three sources in `bitgen_t` is used: for 64 bits, for 32 bits and for a double."""

    def draws(rng):
        return rng.integers(2**40), rng.integers(2**20), rng.random()

    compiled = numba.njit(**CALLEE)(draws)
    seeded = numba.njit(no_cfunc_wrapper=True)(lambda: compiled(new_generator(np.uint64(0), np.uint64(0))[0]))
    # SplitMix64's well-known first outputs from the seed 0.
    words = 0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F
    assert seeded() == draws(PythonGenerator(0)) == (words[0] >> 24, words[1] >> 44, (words[2] >> 11) / 2**53)


def test_a_helper_is_known_once_it_is_registered():
    def helper():
        return 1

    assert not numba_internals.is_declared(helper)
    assert numba_internals.is_declared(inlined(helper))


def test_an_item_of_a_tuple_can_be_replaced_by_position():
    replaced = numba.njit(no_cfunc_wrapper=True)(lambda items, k: numba_internals.tuple_setitem(items, k, 9))
    assert replaced((1, 2, 3), 1) == (1, 9, 3)


def calls_what_does_not_compile(x):
    return np.fromfile(x)


def adds_text(x):
    return x + "a"


@pytest.mark.parametrize(
    "function, message", [(calls_what_does_not_compile, "fromfile"), (adds_text, "no compiled add(int64, ")]
)
def test_a_refusal_is_cut_down_to_the_complaint_and_its_line(function, message):
    with pytest.raises(numba.TypingError) as raised:
        numba.njit(function)(1)
    reason = one_line(raised.value)
    assert message in reason
    assert reason.endswith(f"(test_numba_assumptions.py, line {function.__code__.co_firstlineno + 1})")


@pytest.mark.parametrize(
    "body, reason",
    [
        ("global count; count = 1", "changes count"),
        ("nonlocal total; total = 1", "changes total"),
        ("shop.stock = 1", "changes stock"),
        ("return np.random", "other than rng"),
    ],
)
def test_the_opcodes_that_a_snapshot_looks_for_have_kept_their_names(body, reason):
    names = {"np": np, "__name__": "notebook"}
    exec(f"def outer():\n    total = 0\n    def step(shop): {body}\n    return step", names)
    with pytest.raises(Unsupported, match=reason):
        Snapshot(names["outer"](), pure=True)


def test_the_optimiser_keeps_to_the_hints_on_branches():
    """Without the hints, LLVM makes a `select` of the first, and loads only the chosen item of the second."""
    hinted = numba.njit(no_cfunc_wrapper=True)(lambda x: 3 if branches.rarely(x > 0) else 5)
    assert 'fence syncscope("singlethread")' in llvm_of(hinted, types.int64)
    chosen = numba.njit(no_cfunc_wrapper=True)(lambda x, items: branches.either(x > 0, items[0], items[1]))
    code = llvm_of(chosen, types.int64, types.CPointer(types.int64))
    assert 'asm "", "=r,0"' in code and "!unpredictable" in code


@pytest.mark.parametrize("threshold", [0, 700])
def test_compiling_leaves_garbage_collection_as_it_was(threshold):
    before = gc.get_threshold()
    try:
        gc.set_threshold(threshold)
        with compiler_lock():
            assert (gc.get_threshold()[0] == 0) == (threshold == 0)
        assert gc.get_threshold() == (threshold, *before[1:])
    finally:
        gc.set_threshold(*before)
