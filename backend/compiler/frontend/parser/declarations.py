"""Parses declarations, applies OpenCL's rules for variables and kernels, and yields a `Module`."""

from __future__ import annotations

from ....options import Options
from ... import abi
from .. import types
from ..context import Context, Overloads, Rejected, Typedef, redefinition
from ..conversions import integer_constant, value_of
from ..module import Module
from ..tokens import Token
from ..tree import Constant, Declaration, Function, Initializer, Object, Statement
from ..types import (
    BOOL,
    CONST,
    CONSTANT,
    EVENT,
    GENERIC,
    GLOBAL,
    INVALID,
    LOCAL,
    PRIVATE,
    SAMPLER,
    SPACES,
    VOID,
    VOLATILE,
    Array,
    FunctionType,
    Image,
    Pointer,
    Record,
    same,
)
from ..unsupported import NEEDS_2_0
from .declarators import Declarator, Specifiers
from .statements import StatementParser

_KERNEL_ATTRIBUTES = (
    "reqd_work_group_size",
    "work_group_size_hint",
    "vec_type_hint",
    "intel_reqd_sub_group_size",
)
_LATER = f"OpenCL C 2.0; {NEEDS_2_0}"


class Parser(StatementParser):
    def __init__(self, tokens: list[Token], options: Options, context: Context) -> None:
        super().__init__(tokens, options, context)
        self.named_types = {}
        self.functions: dict[str, Overloads] = {}
        """All that are declared, in any scope."""
        self._objects: dict[str, Object] = {}
        """Those with linkage."""
        self._tentative: set[Object] = set()
        """Variables that are zero unless a later declaration has an initialiser."""
        self._local_memory = 0

    def translation_unit(self) -> Module:
        self.declarations()
        functions = [function for named in self.functions.values() for function in named.functions]
        objects = list(self._objects.values())
        return Module(functions, objects, self.named_types, self.context.chooses_image)

    def declarations(self) -> None:
        while self.token.kind != "end":
            checkpoint = self.checkpoint()
            try:
                self.apply_pragmas()
                self.skip_standard_attributes()
                if self.token.text == "}":
                    self.reporter.error(self.advance(), "this '}' closes nothing")
                elif self.token.text == "{" and self.tokens[self.index - 1].text == ";":
                    message = "this '{' is outside any function; is the ';' before it a slip?"
                    raise Rejected(self.token, message)
                elif not (self.accept(";") or self.accept("__extension__")):
                    self.declaration([])
            except Rejected as rejection:
                self.skip_construct(self.recover(rejection, checkpoint))

    def static_assertion(self) -> None:
        keyword = self.advance()
        opener = self.expect("(", "after '_Static_assert'")
        holds = integer_constant(self.assignment(), "the condition of '_Static_assert'")
        reason = self.string().decode("utf-8", "replace") if self.accept(",") else ""
        self.close(")", opener)
        self.expect_semicolon("'_Static_assert'")
        if not holds:
            self.reporter.error(keyword, f"static assertion failed{': ' * bool(reason)}{reason}")

    def declaration(self, items: list[Statement]) -> None:
        """specifiers (declarator (= initializer)?),* ; | specifiers declarator block"""
        if self.token.text == "_Static_assert":
            self.static_assertion()
            return
        specifiers = self.specifiers()
        if self.accept(";"):
            if self.tokens[self.index - 2].text in ("local", "global", "constant", "private"):
                word = self.tokens[self.index - 2]
                self.reporter.error(word, f"'{word.text}' is a keyword and cannot name a variable")
            return
        if self.token.text == "printf" and self._skip_variadic_prototype():
            return
        while True:
            declarator = self.declarator(specifiers, "a variable")
            name = declarator.name
            assert name
            if "typedef" in specifiers.marks:
                self._typedef(name, declarator)
            elif isinstance(declarator.type, FunctionType):
                function = self._function(name, specifiers, declarator, declarator.type)
                if self.token.text == "{":
                    self._define(name, function, declarator.parameters)
                    return
            else:
                self._variable(name, specifiers, declarator, items)
            if not self.accept(","):
                break
        self.expect_semicolon("a declaration")

    def _skip_variadic_prototype(self) -> bool:
        start = self.index
        self.skip_until(start, "{")
        ending = [token.text for token in self.tokens[self.index - 2 : self.index + 1]]
        if ending != ["...", ")", ";"]:
            self.move_to(start)
        return self.accept(";")

    def _typedef(self, name: Token, declarator: Declarator) -> None:
        type = declarator.type
        previous = self.context.in_this_scope(name.text)
        if isinstance(previous, Typedef) and same(previous.type, type):
            return
        if isinstance(type, Record) and not type.tag and type.name.endswith("(unnamed)"):
            type.name = name.text
        self.context.declare(name, Typedef(type, declarator.qualifiers, declarator.alignment, name))
        if self.context.at_program_scope:
            self.named_types[name.text] = type

    def _function(
        self, name: Token, specifiers: Specifiers, declarator: Declarator, type: FunctionType
    ) -> Function:
        marks, attributes = specifiers.marks, declarator.attributes
        is_overloadable = "overloadable" in attributes
        named = self.functions.setdefault(name.text, Overloads([]))
        # A built-in's definition must not hide the other forms of its name.
        if self.context.in_this_scope(name.text) is not named and not self.context.is_library:
            self.context.declare(name, named)
        function = self._earlier_declaration(name, named, type, is_overloadable)
        if function is None:
            function = Function(name.text, type, name, is_overloadable=is_overloadable)
            function.is_inline = True
            named.functions.append(function)
        function.is_kernel |= "kernel" in marks
        function.is_static |= "static" in marks
        function.is_weak |= "weak" in attributes
        function.is_cold |= "cold" in attributes and self.context.is_library
        # As in C99, one declaration without `inline` makes the definition an external one.
        function.is_inline &= "inline" in marks and "extern" not in marks and not function.is_kernel
        for key in _KERNEL_ATTRIBUTES:
            if attribute := attributes.get(key):
                arguments = ",".join(map(str, attribute.numbers or [attribute.type]))
                function.attributes[key] = f"{key}({arguments})"
        if required := attributes.get("reqd_work_group_size"):
            x, y, z = required.numbers
            function.group_size = x, y, z
        if (size := attributes.get("intel_reqd_sub_group_size")) and (
            size.numbers[0] not in abi.SUB_GROUP_SIZES
        ):
            sizes = ", ".join(map(str, abi.SUB_GROUP_SIZES))
            self.reporter.error(size.token, f"a sub-group's size must be one of {sizes}")
        if function.is_kernel:
            self._check_kernel(name, function, declarator.parameters)
        return function

    def _earlier_declaration(
        self, name: Token, named: Overloads, type: FunctionType, is_overloadable: bool
    ) -> Function | None:
        for function in named.functions:
            if same(function.type, type):
                return function
        for function in named.functions:
            if types.mentions_invalid(type) or types.mentions_invalid(function.type):
                continue
            both_overload = is_overloadable and function.is_overloadable
            if not both_overload or types.same_parameters(function.type, type):
                hint = "; to overload it, mark each form __attribute__((overloadable))"
                self.reporter.error(
                    name,
                    f"conflicting types for '{name.text}': '{type}' and '{function.type}'"
                    + hint * bool(function.body and not both_overload),
                )
                self.reporter.note(function.token, "previous declaration is here")
                break
        return None

    def _check_kernel(self, name: Token, function: Function, parameters: list[Object]) -> None:
        if function.type.result not in (VOID, INVALID):
            self.reporter.error(name, f"a kernel must return void, not '{function.type.result}'")
        if function.is_static:
            self.reporter.error(name, "a kernel cannot be static")
        for parameter in parameters:
            type = parameter.type
            problem = None
            if isinstance(type, Pointer):
                if not type.qualifiers & SPACES & ~GENERIC:
                    problem = "must point to global, constant or local memory; add 'global'"
                elif isinstance(type.target, Pointer) and self.options.version < 200:
                    problem = "cannot be a pointer to a pointer"
            elif type in (BOOL, EVENT):
                problem = f"cannot have type '{type}'"
            elif isinstance(type, Record) and type.holds_pointer:
                problem = f"cannot have type '{type}', which holds a pointer"
                problem += ": this device lacks SVM" * (self.options.version >= 200)
            if problem:
                self.reporter.error(
                    parameter.token, f"kernel parameter '{parameter.name}' {problem}"
                )

    def _define(self, name: Token, function: Function, parameters: list[Object]) -> None:
        context = self.context
        if not context.at_program_scope:
            raise Rejected(
                name, f"'{name.text}' cannot be defined inside a function; is a '}}' missing above?"
            )
        if function.body:
            raise redefinition(name, function.token)
        result = function.type.result
        if not result.is_complete and result is not VOID:
            raise Rejected(name, f"'{name.text}' returns the incomplete type '{result}'")
        function.token, function.parameters = name, parameters
        self._local_memory = 0
        context.enter_scope()
        try:
            for parameter in parameters:
                if not parameter.type.is_complete:
                    message = f"parameter '{parameter.name}' has the incomplete type"
                    raise Rejected(parameter.token, f"{message} '{parameter.type}'")
                self.check_size(parameter)
                if parameter.name:
                    context.declare(parameter.token, parameter)
            function.body = self.function_body(function)
        finally:
            context.leave_scope()

    def _variable(
        self, name: Token, specifiers: Specifiers, declarator: Declarator, items: list[Statement]
    ) -> None:
        object = Object(
            name.text, declarator.type, declarator.qualifiers, name, declarator.alignment
        )
        checkpoint = self.checkpoint()
        try:
            initializer = None
            if "__auto_type" in specifiers.marks:
                self.expect("=", "in a declaration with '__auto_type'")
                initializer = {0: value_of(self.assignment())}
                object.type = initializer[0].type
            if problem := self._placement_problem(object, specifiers):
                object.type = INVALID
                self.context.declare(name, object)
                raise Rejected(name, problem)
            object = self._declare_object(object, specifiers)
            if initializer is None and self.accept("="):
                initializer = self.initializer(object)
            self._complete(object, initializer, "extern" in specifiers.marks)
            if not object.qualifiers & (CONSTANT | GLOBAL):
                items.append(Declaration(object, initializer))
        except Rejected as rejection:
            if not object.type.is_complete:
                object.type = INVALID
            self.skip_until(self.recover(rejection, checkpoint), ",")
            if self.token.text not in (",", ";"):
                raise Rejected(name) from None

    def _placement_problem(self, object: Object, specifiers: Specifiers) -> str | None:
        """Settles a variable's address space, and says what is wrong with it or its type."""
        name, type, marks = object.name, object.type, specifiers.marks
        inner, space = types.innermost(type), object.qualifiers & SPACES
        if type is INVALID:
            return None
        if "kernel" in marks or "inline" in marks:
            return f"'{name}' is not a function, so it cannot be 'kernel' or 'inline'"
        if not inner.is_complete and not ("extern" in marks and isinstance(inner, Record)):
            return f"variable '{name}' has the incomplete type '{type}'"
        if isinstance(inner, Image):
            return f"an '{inner.name}' can only be a function's parameter"
        if space == GENERIC:
            return f"variable '{name}' cannot be in the generic address space; only a pointee can"
        is_lasting = self.context.at_program_scope or "extern" in marks or "static" in marks
        may_be_global = space in (0, GLOBAL) and not object.qualifiers & PRIVATE
        if self.options.version >= 200 and is_lasting and may_be_global and type is not SAMPLER:
            object.qualifiers |= GLOBAL
            if inner is EVENT:
                return f"variable '{name}' outlives a launch, so it cannot be an event"
        elif self.context.at_program_scope or "extern" in marks:
            if space == 0 and (object.qualifiers & CONST or type is SAMPLER):
                object.qualifiers |= CONSTANT  # older compilers take `const` for `constant` here
            elif space != CONSTANT and self.options.version >= 200:
                return f"program-scope variable '{name}' must be in global or constant memory"
            elif space != CONSTANT:
                later = f"; writable ones are from {_LATER}" * (space != LOCAL)
                return (
                    f"program-scope variable '{name}' must be in the constant address space{later}"
                )
        elif space == GLOBAL:
            return (
                f"variable '{name}' cannot be in the global address space; did you mean a pointer?"
            )
        elif space == LOCAL and not (self.function.is_kernel or self.context.is_library):
            return f"local variable '{name}' must be declared in a kernel; pass a pointer to it"
        elif "static" in marks and not (space or object.qualifiers & CONST):
            if self.options.version >= 200:
                return f"static variable '{name}' must be in global or constant memory"
            return f"static variables that can be written are from {_LATER}"
        return None

    def _declare_object(self, object: Object, specifiers: Specifiers) -> Object:
        """Gives the object of an earlier declaration, if this one repeats it."""
        context, name = self.context, object.token
        if not (context.at_program_scope or "extern" in specifiers.marks):
            context.declare(name, object)
            return object
        earlier = self._objects.setdefault(object.name, object)
        if earlier is object:
            object.is_external = "static" not in specifiers.marks
        elif earlier.data and earlier not in self._tentative and self.token.text == "=":
            raise redefinition(name, earlier.token)
        elif INVALID in (earlier.type, object.type):
            raise Rejected(name)
        elif not same(earlier.type, object.type):
            message = f"conflicting types for '{name.text}': '{object.type}' and '{earlier.type}'"
            raise Rejected(name, message, (earlier.token, "previous declaration is here"))
        elif not earlier.type.is_complete:
            earlier.type = object.type
        if context.in_this_scope(name.text) is not earlier:
            context.declare(name, earlier)
        return earlier

    def _complete(self, object: Object, initializer: Initializer | None, is_extern: bool) -> None:
        name, type, token = object.name, object.type, object.token
        if type is INVALID or (is_extern and initializer is None):
            return
        if isinstance(type, Array) and not type.is_complete:
            raise Rejected(token, f"array '{name}' needs a size or an initializer")
        self.check_size(object)
        if object.qualifiers & LOCAL:
            if initializer is not None:
                message = (
                    f"local variable '{name}' cannot have an initializer; assign to it instead"
                )
                raise Rejected(token, message)
            self._local_memory += type.size
            if self._local_memory > abi.MAX_LOCAL_MEMORY:
                raise Rejected(
                    token,
                    f"with '{name}' the kernel takes {self._local_memory:,} bytes of local memory; "
                    f"the limit is {abi.MAX_LOCAL_MEMORY:,}",
                )
        elif object.qualifiers & GLOBAL:
            if initializer is not None:
                self._tentative.discard(object)
                self.define_constant(object, initializer)
            elif not object.data:
                self._tentative.add(object)
                self.define_constant(object, {})
        elif object.qualifiers & CONSTANT:
            if initializer is None:
                raise Rejected(token, f"constant variable '{name}' needs an initializer")
            self.define_constant(object, initializer)
        if initializer and object.qualifiers & (CONST | CONSTANT):
            value = initializer.get(0)
            if isinstance(value, Constant) and value.type is type:
                object.value = None if object.qualifiers & VOLATILE else value.value
