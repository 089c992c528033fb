// Remembers the digits of numbers that were read from JSON, to write them back the same way.
//
// A JavaScript number cannot carry its text. It is recognised by the place where it was read, as
// long as it is still there, and otherwise by its value.
(() => {
  "use strict";
  // Spreading an object copies this member, and nothing that lists keys shows it.
  const SOURCES = Symbol("sources");
  const AMBIGUOUS = Symbol("ambiguous");
  const byValue = new Map();

  // Two texts of one JavaScript number have the same exact value if these agree.
  const significant = (text) => text.replace(/e.*|\D/gi, "").match(/[1-9](?:.*[1-9])?/)?.[0];

  function remember(holder, key, value, text) {
    (holder[SOURCES] ??= { __proto__: null, [SOURCES]: holder })[key] = text;
    const known = byValue.get(value) ?? byValue.set(value, text).get(value);
    if (known === text || known === AMBIGUOUS) return;
    if (significant(known) !== significant(text)) byValue.set(value, AMBIGUOUS);
    else if (text.length < known.length) byValue.set(value, text);
  }

  // For a proxy that takes the place of an object.
  function adopt(holder) {
    if (holder[SOURCES]) holder[SOURCES][SOURCES] = holder;
  }

  // The text that `holder[key]` came with, or undefined.
  function recall(holder, key, value) {
    const sources = holder[SOURCES];
    const own = sources && Object.is(Number(sources[key]), value) ? sources[key] : undefined;
    if (own && sources[SOURCES] === holder) return own;
    const text = own ?? byValue.get(value);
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

  return { remember, adopt, recall };
})();
