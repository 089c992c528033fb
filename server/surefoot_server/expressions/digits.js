// Remembers the digits of numbers that were read from JSON, to write them back the same way.
//
// A JavaScript number cannot carry its text. It is recognised by the place where it was read, as
// long as it is still there, and otherwise by its value.
(() => {
  "use strict";
  // Spreading an object copies this member, and nothing that lists keys shows it.
  const SOURCES = Symbol("sources");
  const AMBIGUOUS = Symbol("ambiguous");

  // Two texts of one JavaScript number have the same exact value if these agree.
  const significant = (text) => text.replace(/e.*|\D/gi, "").match(/[1-9](?:.*[1-9])?/)?.[0];

  // What stands for a value that was written in two ways. The order of the two makes no difference.
  function merged(a, b) {
    if (a === undefined || b === undefined || a === b) return a ?? b;
    if (a === AMBIGUOUS || b === AMBIGUOUS || significant(a) !== significant(b)) return AMBIGUOUS;
    return a.length < b.length || (a.length === b.length && a < b) ? a : b;
  }

  // For a proxy that takes the place of an object.
  function adopt(holder) {
    if (holder[SOURCES]) holder[SOURCES][SOURCES] = holder;
  }

  // The text that `holder[key]` came with, or undefined.
  function recall(tables, holder, key, value) {
    const sources = holder[SOURCES];
    const own = sources && Object.is(Number(sources[key]), value) ? sources[key] : undefined;
    if (own && sources[SOURCES] === holder) return own;
    const text = own ?? tables.reduce((known, table) => merged(known, table.get(value)), undefined);
    if (text === undefined) return undefined;
    if (text !== AMBIGUOUS) {
      if (!Number.isSafeInteger(value)) return text;
      // This may be a count or a rounded amount, which must not turn into 2.00.
      if (significant(text) === significant(String(value))) return undefined;
      if (own) return own;
    }
    throw new RangeError(
      "JavaScript cannot tell a number with over 15 digits from a close one: " +
        "pass on the object that holds it, or use a script step",
    );
  }

  // Each evaluation has its own memory, and so has each value that is kept between evaluations.
  return () => {
    const byValue = new Map();
    const tables = [byValue];
    return {
      byValue,
      adopt,
      include: (other) => tables.push(other.byValue),
      recall: (holder, key, value) => recall(tables, holder, key, value),
      remember(holder, key, value, text) {
        (holder[SOURCES] ??= { __proto__: null, [SOURCES]: holder })[key] = text;
        byValue.set(value, merged(byValue.get(value), text));
      },
    };
  };
})();
