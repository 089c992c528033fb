"""Asks QuickJS whether source is one expression, without running it."""

import json

import quickjs

from surefoot_server.expressions.errors import ExpressionSyntaxError, quote

# A quarter of what a worker has, so whatever compiles here compiles there.
_STACK_BYTES = 256 * 2**10
_MEMORY_BYTES = 64 * 2**20
_COMPILE = "try { (0, eval)(%s) } catch (fault) { JSON.stringify(String(fault)) }"


def _fault(context: quickjs.Context, wrapped: str) -> str:
    # The program throws before it reaches the source, so only compiling can go wrong.
    program = json.dumps(f"throw ''; () => {wrapped}")
    return str(json.loads(context.eval(_COMPILE % program)))


def check_syntax(source: str) -> None:
    context = quickjs.Context()
    context.set_max_stack_size(_STACK_BYTES)
    context.set_memory_limit(_MEMORY_BYTES)
    # Source such as `a) + (b` can break out of one kind of bracket, but not out of both.
    for wrapped in (f"({source}\n)", f"[{source}\n]"):
        fault = _fault(context, wrapped)
        if fault.endswith(("stack size exceeded", "stack overflow")):
            raise ExpressionSyntaxError(f"{quote(source)} is nested too deeply")
        if fault:
            reason = fault.removeprefix("SyntaxError: ")
            # If the other bracket changes the message, it is about a bracket that nobody wrote.
            if reason.endswith("')'") and _fault(context, f"[{source}\n]").endswith("']'"):
                reason = "it ends too soon"
            raise ExpressionSyntaxError(f"{quote(source)} is not a JavaScript expression: {reason}")
