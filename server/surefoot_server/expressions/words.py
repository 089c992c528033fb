"""The words that JavaScript already has a meaning for."""


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# The sandbox removes every other global.
JS_GLOBALS = _words("""
    AggregateError Array ArrayBuffer BigInt BigInt64Array BigUint64Array Boolean DataView Date
    DOMException Error EvalError Float16Array Float32Array Float64Array Function Infinity Int16Array
    Int32Array Int8Array Iterator JSON Map Math NaN Number Object Promise Proxy RangeError
    ReferenceError Reflect RegExp Set String Symbol SyntaxError TypeError URIError Uint16Array
    Uint32Array Uint8Array Uint8ClampedArray WeakMap WeakSet atob btoa decodeURI decodeURIComponent
    encodeURI encodeURIComponent escape globalThis isFinite isNaN parseFloat parseInt undefined
    unescape
""")

RESERVED = _words("""
    await break case catch class const continue debugger default delete do else enum export extends
    false finally for function if import in instanceof new null return super switch this throw true
    try typeof var void while with yield
""")

# After one of these a slash starts a regular expression; after any other word it divides.
OPERATOR_WORDS = _words("await case delete do else in instanceof new return typeof void yield")

OBJECT_PROTOTYPE = _words("""
    __defineGetter__ __defineSetter__ __lookupGetter__ __lookupSetter__ __proto__ constructor
    hasOwnProperty isPrototypeOf propertyIsEnumerable toLocaleString toString valueOf
""")


def is_identifier(text: str) -> bool:
    """Whether an expression can use the text as a name."""
    return text.replace("$", "_").isidentifier() and text not in RESERVED
