"""`enable_conditionals`: compiles a function again, so that its conditions may be nodes."""

import __future__

import ast
import copy
import functools
import inspect
import itertools
import os
import sysconfig
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from dali_rs import _conditionals
from dali_rs._conditionals import RESULT
from dali_rs._warning import PACKAGE

#: The variable by which rewritten code finds what it calls.
_RUNTIME = "_dali_runtime"
_INSTALLED = tuple(folder + os.sep for folder in map(sysconfig.get_path, ["stdlib", "purelib", "platlib"]))
_SCOPES = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda
_MOST_RETURNING_IFS = 40
_NEED_THEIR_FRAME = {"super", "locals", "vars", "eval", "exec", "dir"}


def _in_scope(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """The nodes and all under them, but for the insides of other scopes."""
    for node in nodes:
        yield node
        if isinstance(node, ast.comprehension):
            yield from _in_scope([node.iter, *node.ifs])
        elif not isinstance(node, _SCOPES):
            yield from _in_scope(ast.iter_child_nodes(node))


def _has(nodes: Iterable[ast.AST], kinds: Any) -> bool:
    return any(isinstance(node, kinds) for node in _in_scope(nodes))


def _bound_name(node: ast.AST) -> str | None:
    """The variable that `node` binds or deletes."""
    match node:
        case ast.Name(ctx=ast.Store() | ast.Del()):
            return node.id
        case ast.alias():
            return node.asname or node.name.partition(".")[0]
        case ast.MatchMapping():
            return node.rest
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return node.name
        case ast.ExceptHandler() | ast.MatchAs() | ast.MatchStar():
            return node.name
    return None


def _jumps_out(node: ast.AST) -> bool:
    if isinstance(node, ast.For | ast.While):
        return any(map(_jumps_out, node.orelse))
    return isinstance(node, ast.Break | ast.Continue) or any(map(_jumps_out, ast.iter_child_nodes(node)))


def _parsed(code: str, place: ast.AST) -> Any:
    """Statements, which errors report at the line of `place`."""
    module = ast.parse(code)
    for node in ast.walk(module):
        ast.copy_location(node, place)
    return module.body


def _assigning_result(body: list[ast.stmt], place: ast.AST, budget: Iterator[int]) -> list[ast.stmt]:
    """A function's body with `RESULT =` for `return`. What follows an `if` that returns goes into its branches."""
    for at, statement in enumerate(body):
        if isinstance(statement, ast.Return):
            [assignment] = _parsed(f"{RESULT} = None", statement)
            assignment.value = statement.value or assignment.value
            return [*body[:at], assignment]
        if isinstance(statement, ast.If) and _has([statement], ast.Return):
            # The copies can double with each `if`.
            if next(budget, None) is None:
                break
            statement.body, statement.orelse = (
                _assigning_result(branch + copy.deepcopy(body[at + 1 :]), statement, budget)
                for branch in (statement.body, statement.orelse)
            )
            return body[: at + 1]
    return [*body, *_parsed(f"{RESULT} = None", place)]


def _can_defer(expression: ast.AST) -> bool:
    """Whether it means the same inside a lambda."""
    return not any(
        isinstance(node, ast.NamedExpr) or (isinstance(node, ast.Name) and node.id in _NEED_THEIR_FRAME)
        for node in ast.walk(expression)
    )


def _runtime_call(name: str, first: ast.expr, *deferred: ast.expr) -> ast.expr:
    call: ast.Call = _parsed(f"{_RUNTIME}.{name}(0{', lambda: 0' * len(deferred)})", first)[0].value
    for function, body in zip(call.args[1:], deferred, strict=True):
        assert isinstance(function, ast.Lambda)
        function.body = body
    call.args[0] = first
    return call


class _Rewriter(ast.NodeTransformer):
    def __init__(self, owner: str) -> None:
        self._serials, self._owner = itertools.count(), owner.lstrip("_")
        #: The names that the current function declares `global` or `nonlocal`.
        self._outside: set[str] = set()

    def visit_ClassDef(self, node: ast.AST) -> ast.AST:
        return node

    visit_AsyncFunctionDef = visit_ClassDef

    def visit_Lambda(self, node: ast.Lambda) -> ast.AST:
        return node if _has([node.body], ast.Yield | ast.YieldFrom) else self.generic_visit(node)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        is_exempt = any("do_not_convert" in ast.unparse(it) for it in node.decorator_list)
        if is_exempt or _has(node.body, ast.Yield | ast.YieldFrom):
            return node
        declarations = [it for it in _in_scope(node.body) if isinstance(it, ast.Global | ast.Nonlocal)]
        outer, self._outside = self._outside, {name for it in declarations for name in it.names}
        # A declaration must not be copied, and must come before every use.
        if not declarations:
            node.body = [
                *_assigning_result(node.body, node, iter(range(_MOST_RETURNING_IFS))),
                *_parsed(f"return {RESULT}", node),
            ]
        node.body = self._block(node.body)
        self._outside = outer
        return node

    def _block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    def _as_stored(self, name: str) -> str:
        """In a class, Python puts the class's name before a private one."""
        is_private = self._owner and name.startswith("__") and not name.endswith("__")
        return f"_{self._owner}{name}" if is_private else name

    def _obstacle(self, branches: list[ast.stmt], assigned: set[str]) -> str | None:
        """What the branches do that cannot be done for each sample."""
        if _has(branches, ast.Return) or any(map(_jumps_out, branches)):
            return "`break`, `continue`, or `return` from a loop or a `with` or `try` block"
        stores = (it for it in _in_scope(branches) if isinstance(it, ast.Attribute | ast.Subscript))
        if assigned & self._outside or any(not isinstance(it.ctx, ast.Load) for it in stores):
            return "assigning to an item, an attribute or a variable that is not local"
        return None

    def visit_If(self, node: ast.If) -> Any:
        branches = node.body + node.orelse
        assigned = {name for name in map(_bound_name, _in_scope(branches)) if name}
        obstacle, run = self._obstacle(branches, assigned), f"_dali_if_{next(self._serials)}"
        names = () if obstacle else tuple(sorted(map(self._as_stored, assigned)))
        take_on = "".join(
            f"    if {name!r} in {run}.values: {name} = {run}.values[{name!r}]\n"
            f"    elif {name!r} in {run}.dropped: del {name}\n"
            for name in names
        )
        start, then, otherwise, _ = statements = _parsed(
            f"{run} = {_RUNTIME}.If(0, {names!r}, {obstacle!r})\n"
            f"if {run}.then({_RUNTIME}.variables()): pass\n"
            f"if {run}.otherwise({_RUNTIME}.variables()):\n{take_on}    pass\n"
            f"if {run}.merge({_RUNTIME}.variables()):\n{take_on}    pass\n",
            node.test,
        )
        start.value.args[0] = self.visit(node.test)
        then.body += self._block(node.body)
        otherwise.body += self._block(node.orelse)
        return statements

    def visit_IfExp(self, node: ast.IfExp) -> ast.AST:
        self.generic_visit(node)
        return _runtime_call("either", node.test, node.body, node.orelse) if _can_defer(node) else node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        self.generic_visit(node)
        name = "logical_and" if isinstance(node.op, ast.And) else "logical_or"
        if not _can_defer(node):
            return node
        return functools.reduce(lambda right, left: _runtime_call(name, left, right), reversed(node.values))

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        self.generic_visit(node)
        return _runtime_call("logical_not", node.operand) if isinstance(node.op, ast.Not) else node

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        node.func = _runtime_call("callee", node.func)
        return node


@functools.lru_cache(maxsize=256)
def _rewritten_code(code: CodeType, file: str) -> CodeType | None:
    try:
        lines, first = inspect.getsourcelines(code)
        # Removing the indentation would change strings of several lines.
        is_indented = lines[0][0].isspace()
        block: Any = ast.parse("if 1:\n" + "".join(lines)).body[0] if is_indented else ast.parse("".join(lines))
    except (OSError, SyntaxError):
        return None
    definition = block.body[0]
    if not isinstance(definition, ast.FunctionDef) or definition.name != code.co_name:
        return None
    ast.increment_lineno(definition, first - (2 if is_indented else 1))
    definition.decorator_list, definition.name = [], "_dali_function"
    # The outer function makes the free variables free again, and the class spells private names as before.
    owners = [name for name in code.co_qualname.replace(".<locals>", "()").split(".")[:-1] if name.isidentifier()]
    [outer] = _parsed(f"def outer({', '.join([_RUNTIME, *code.co_freevars])}): pass", definition)
    [owner] = _parsed(f"class {owners[-1] if owners else '_'}: pass", definition)
    outer.body = [_Rewriter(owner.name).visit(definition)]
    owner.body = [outer]
    flags = code.co_flags & __future__.annotations.compiler_flag
    compiled: CodeType = compile(ast.Module([owner], []), file, "exec", flags, dont_inherit=True)
    while compiled.co_name != definition.name:
        compiled = [it for it in compiled.co_consts if isinstance(it, CodeType)][-1]
    return compiled.replace(co_name=code.co_name, co_qualname=code.co_qualname)


def rewritten(function: Any) -> Any:
    """`function` itself, if it is not written in Python or its source cannot be read."""
    if isinstance(function, MethodType):
        return MethodType(rewritten(function.__func__), function.__self__)
    if not isinstance(function, FunctionType) or _RUNTIME in function.__code__.co_freevars:
        return function
    # It would see the variables that rewriting adds.
    if "locals" in function.__code__.co_names:
        return function
    if (code := _rewritten_code(function.__code__, function.__code__.co_filename)) is None:
        return function
    cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
    closure = tuple(CellType(_runtime) if name == _RUNTIME else cells[name] for name in code.co_freevars)
    made = FunctionType(code, function.__globals__, function.__name__, function.__defaults__, closure)
    made.__kwdefaults__ = function.__kwdefaults__
    return made


def _uses_us(function: Any) -> bool:
    """Whether its module has imported any of this package."""
    kinds = (ModuleType, FunctionType, type)
    homes = (
        it.__name__ if type(it) is ModuleType else it.__module__
        for it in list(function.__globals__.values())
        if type(it) in kinds
    )
    return any(str(home).partition(".")[0] == "dali_rs" for home in homes)


def callee(function: Any) -> Any:
    """What is called in place of `function`. Of installed code, only that which uses this package is rewritten."""
    if isinstance(function, functools.partial) and type(function) is functools.partial:
        return functools.partial(callee(function.func), *function.args, **function.keywords)
    if isinstance(function, type) or inspect.getattr_static(function, "_is_not_converted", False):
        return function
    if not isinstance(function, FunctionType | MethodType):
        call = inspect.getattr_static(type(function), "__call__", None)
        return callee(MethodType(call, function)) if isinstance(call, FunctionType) else function
    plain = getattr(function, "__func__", function)
    if not isinstance(plain, FunctionType) or "_is_not_converted" in vars(plain):
        return function
    file = plain.__code__.co_filename
    is_foreign = file.startswith(PACKAGE) or (file.startswith(_INSTALLED) and not _uses_us(plain))
    return function if is_foreign else rewritten(function)


class _Runtime(SimpleNamespace):
    def __reduce__(self) -> str:
        # A callback that was defined in rewritten code can then be pickled.
        return "_runtime"


_runtime = _Runtime(
    **{name: it for name, it in vars(_conditionals).items() if name[0] != "_"}, callee=callee, variables=locals
)
