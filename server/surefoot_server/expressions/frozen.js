// Makes a context safe to share between expressions, and gives a function that freezes data.
//
// All that two expressions could both reach is frozen. They are compiled in strict mode and cannot
// catch, so one that writes there fails. What would show the freezing, or get around strict mode,
// calls `abandon`. In both cases the expression is worked out again in a fresh context.
(abandon, isOpaque, inUtc) => {
  "use strict";
  const global = globalThis;
  const { defineProperty, getOwnPropertyDescriptor, getPrototypeOf, isFrozen } = Object;
  const { ownKeys } = Reflect;
  const SHARED = new Set(
    `Array BigInt Boolean Date Infinity JSON Map Math NaN Number Object RegExp Set String Symbol
    atob btoa decodeURI decodeURIComponent encodeURI encodeURIComponent escape isFinite isNaN
    parseFloat parseInt undefined unescape`.split(/\s+/),
  );
  // No global leads to the prototypes of these.
  const iterators = [[], "", new Map(), new Set(), "".matchAll(/a/g), [].values().drop(0)].map(
    (iterable) => iterable[Symbol.iterator](),
  );

  function withhold(holder, ...names) {
    for (const name of names) defineProperty(holder, name, { get: abandon, set: abandon });
  }

  withhold(Function.prototype, "constructor", "caller", "arguments");
  withhold(Function.prototype, "fileName", "lineNumber", "columnNumber");
  withhold(Iterator.prototype, "constructor");
  withhold(Array, "fromAsync");
  withhold(Object, "isFrozen", "isSealed", "isExtensible");
  withhold(Object, "getOwnPropertyDescriptor", "getOwnPropertyDescriptors");
  withhold(Object.prototype, "__lookupGetter__", "__lookupSetter__");
  if (!inUtc) withhold(Date.prototype, "toString");
  withhold(global, ...Object.getOwnPropertyNames(global).filter((name) => !SHARED.has(name)));

  const builtIn = new Set([global, ...iterators]);
  for (const value of builtIn) {
    if (Object(value) !== value) continue;
    builtIn.add(getPrototypeOf(Object.freeze(value)));
    for (const key of ownKeys(value)) {
      const { value: member, get, set } = getOwnPropertyDescriptor(value, key);
      builtIn.add(member).add(get).add(set);
    }
  }

  return function freezeData(value) {
    if (typeof value !== "object" || value === null || isOpaque(value) || isFrozen(value)) return;
    Object.freeze(value);
    for (const key of ownKeys(value)) freezeData(getOwnPropertyDescriptor(value, key).value);
  };
}
