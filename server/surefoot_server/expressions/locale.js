// The locale methods, as Node has them for en-US in UTC. QuickJS has no locale data, and its own
// versions ignore their arguments. What is not known here is refused.
() => {
  "use strict";

  function refuse(name, what) {
    throw new RangeError(`${name} cannot handle ${what} here: use a script step`);
  }

  function check(name, locales, options, known = []) {
    const [first = "en"] = [locales].flat();
    if (!/^en(-US)?$/i.test(first)) refuse(name, "a locale other than en-US");
    for (const key in options) {
      if (options[key] !== undefined && !known.includes(key)) refuse(name, `the option ${key}`);
    }
  }

  // Rounds the digits as they are written, to three places, with halves going away from zero.
  function number(value) {
    const sign = value < 0 || Object.is(value, -0) ? "-" : "";
    if (value !== value) return "NaN";
    if (value === Infinity || value === -Infinity) return sign + "∞";
    const [, whole, fraction, exponent = 0] = /(\d+)\.?(\d*)(?:e(.+))?/.exec(value);
    const kept = whole.length + Number(exponent) + 4;
    const truncated = BigInt((whole + fraction).padEnd(kept, "0").slice(0, Math.max(kept, 0)));
    const digits = String((truncated + 5n) / 10n).padStart(4, "0");
    const lead = digits.length % 3 || 3;
    const grouped = digits.slice(0, lead) + digits.slice(lead, -3).replace(/.../g, ",$&");
    return sign + grouped + `.${digits.slice(-3)}`.replace(/\.?0*$/, "");
  }

  function day(date) {
    const year = date.getUTCFullYear();
    return `${date.getUTCMonth() + 1}/${date.getUTCDate()}/${year > 0 ? year : 1 - year}`;
  }

  function time(date) {
    const hour = date.getUTCHours();
    return `${hour % 12 || 12}${date.toISOString().slice(-11, -5)} ${hour < 12 ? "AM" : "PM"}`;
  }

  const ofDate = (write) => (date) => (Number.isNaN(date.getTime()) ? "Invalid Date" : write(date));

  // Part of Unicode's root collation (UTS #10, as CLDR tailors it). Texts are compared by their
  // base characters, then by their accents, then by case.
  const BASES =
    "\t\n\v\f\r _-‐‒–—―,;:!¡?¿.'\"«»()[]{}§¶@*/\\&#%†‡•`´^°©®+±÷×<=>¬|¦~¤¢$£¥€0123456789" +
    "abcdefghiıjklmnŋopqrstuvwxyzþαβγδεζηθικλμνξοπρστυφχψωабвгдђеєжзѕиійјклљмнњопрстћуфхцчџшщъыьэюя";
  // The last ones are not accents: they stand for what sets the characters below apart.
  const ACCENTS =
    "\u0301\u0300\u0306\u0302\u030c\u030a\u0308\u030b\u0303\u0307\u0338\u0327\u0328\u0304" +
    "\u0335\u0309\u031b\u0323\u0326\ue000\ue001\ue002\ue003";
  const SPELLINGS = {
    ø: "o\u0338",
    đ: "d\u0335",
    ħ: "h\u0335",
    ł: "l\u0335",
    ð: "d\ue000",
    ґ: "г\ue000",
    ß: "s\ue000s",
    æ: "a\ue000e",
    œ: "o\ue000e",
    "‘": "'\ue000",
    "’": "'\ue001",
    "“": '"\ue000',
    "”": '"\ue001',
    "„": '"\ue002',
  };
  // Each sorts as another character does, but after its capital.
  const VARIANTS = { "\u00a0": " ", "‑": "‐", ς: "σ" };
  const LEVELS = { base: 1, accent: 2, variant: 3 };
  const weight = String.fromCharCode;

  // Sort keys compare with `<` as their texts do in the collation.
  function sortKey(text, numeric, levels) {
    let bases = "";
    let accents = "";
    let cases = "";
    const decomposed = text.normalize("NFD").replace(/и\u0306/gi, (short) => short.normalize());
    for (const piece of numeric ? (decomposed.match(/\d+|[^]/g) ?? []) : decomposed) {
      if (numeric && piece >= "0" && piece < ":") {
        const digits = piece.replace(/^0+/, "");
        bases += weight(1 + BASES.indexOf("0"), digits.length) + digits;
        accents += "\x01";
        cases += "\x01";
        continue;
      }
      const small = piece.toLowerCase();
      const lower = small.toUpperCase() === piece ? small : piece;
      for (const part of VARIANTS[piece] ?? SPELLINGS[lower] ?? lower) {
        const base = 1 + BASES.indexOf(part);
        const accent = base ? 0 : 1 + ACCENTS.indexOf(part);
        if (!base && (!accent || piece >= "\ue000")) {
          refuse("localeCompare", "text beyond common Latin, Greek and Cyrillic characters");
        }
        if (base) bases += weight(base);
        accents += weight(1 + accent);
        cases += piece in VARIANTS ? "\x03" : piece === lower ? "\x01" : "\x02";
      }
    }
    return [bases, accents, cases].slice(0, levels).join("\0");
  }

  // A sort compares each text many times. There is one map for each set of options.
  const sortKeys = Array.from({ length: 8 }, () => new Map());

  function localeCompare(other, locales, options) {
    let numeric = false;
    let levels = 3;
    if (locales !== undefined || options !== undefined) {
      check("localeCompare", locales, options, ["numeric", "sensitivity"]);
      numeric = Boolean(options?.numeric);
      levels = LEVELS[options?.sensitivity ?? "variant"] ?? refuse("localeCompare", "this sensitivity");
    }
    const keys = sortKeys[levels + 4 * numeric];
    const first = `${this}`;
    const second = `${other}`;
    if (first === second) return 0;
    const a = keys.get(first) ?? keys.set(first, sortKey(first, numeric, levels)).get(first);
    const b = keys.get(second) ?? keys.set(second, sortKey(second, numeric, levels)).get(second);
    return a < b ? -1 : a > b ? 1 : 0;
  }

  function list(locales, options) {
    return Array.from(this, (item) => item?.toLocaleString(locales, options) ?? "").join();
  }

  const methods = {
    "String.localeCompare": localeCompare,
    "Array.toLocaleString": list,
    "TypedArray.toLocaleString": list,
  };
  for (const [method, write] of Object.entries({
    "Number.toLocaleString": (value) => number(Number(value)),
    "BigInt.toLocaleString": (value) => number(BigInt(value)),
    "Date.toLocaleString": ofDate((date) => `${day(date)}, ${time(date)}`),
    "Date.toLocaleDateString": ofDate(day),
    "Date.toLocaleTimeString": ofDate(time),
    "String.toLocaleLowerCase": (text) => `${text}`.toLowerCase(),
    "String.toLocaleUpperCase": (text) => `${text}`.toUpperCase(),
  })) {
    methods[method] = function (locales, options) {
      check(method.split(".")[1], locales, options);
      return write(this);
    };
  }
  return methods;
}
