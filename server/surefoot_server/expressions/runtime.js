// Runs once in each fresh context, and gives interpreter.py the three stages of one evaluation.
(allowedGlobals) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { Array, BigInt, Date, Error, Math, Number, Object, Proxy, Reflect, Set, String } =
    globalThis;
  const compile = eval;
  const EXACT = 2 ** 53;

  let expression, values, result;
  // Once set this is the reply, whatever the expression catches.
  let verdict;

  function stop(reply) {
    verdict ??= reply;
    throw new Error("stopped");
  }

  // Each turns a stand-in, holder[key], into something that JSON could not carry here.
  const patches = {
    undefined: (holder, key) => (holder[key] = undefined),
    bigint: (holder, key) => (holder[key] = BigInt(holder[key])),
    unreadable(holder, key, number) {
      Object.defineProperty(holder, key, { get: () => stop("r" + number) });
    },
    large(holder, key, length) {
      const refuse = () => stop("l");
      const traps = Object.fromEntries(Object.getOwnPropertyNames(Reflect).map((t) => [t, refuse]));
      traps.get = (_, name) => (name === "length" ? length : refuse());
      holder[key] = new Proxy([], traps);
    },
    // An ordinary object lists integer-like keys first, in rising order.
    ordered(holder, key, order) {
      const ownKeys = (target) => [
        ...new Set([...order.filter((k) => Object.hasOwn(target, k)), ...Reflect.ownKeys(target)]),
      ];
      holder[key] = new Proxy(holder[key], { ownKeys });
    },
  };

  function freezeClock(now) {
    Date.now = () => now;
    globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
      construct: (_, given, kind) => Reflect.construct(Date, given.length ? given : [now], kind),
      apply: () => new Date(now).toString(),
    });
  }

  // The generator is sfc32.
  function seedRandom([a, b, c, d]) {
    const next = () => {
      const sum = (a + b + d++) | 0;
      a = b ^ (b >>> 9);
      b = (c + (c << 3)) | 0;
      c = (((c << 21) | (c >>> 11)) + sum) | 0;
      return sum >>> 0;
    };
    Math.random = () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / EXACT;
  }

  function exactNumber(value) {
    if (typeof value === "bigint") return rawJSON(String(value));
    if (typeof value !== "number" || Number.isFinite(value)) return value;
    throw new TypeError(`JSON cannot hold ${value}`);
  }

  // A list of keys, as the replacer function that it stands for.
  const keepOnly = (keys) => (_, item) =>
    typeof item === "object" && item !== null && !Array.isArray(item)
      ? new Proxy(Object.fromEntries(keys.map((key) => [key, item[key]])), {
          ownKeys: () => [...new Set(keys.map(String))],
        })
      : item;

  JSON.stringify = (value, given, space) => {
    const replacer = Array.isArray(given) ? keepOnly(given) : given;
    if (typeof replacer !== "function") return stringify(value, (_, v) => exactNumber(v), space);
    return stringify(value, function (key, item) {
      return exactNumber(replacer.call(this, key, item));
    }, space);
  };

  function parseDiscreetly(text, reviver) {
    try {
      return parse(text, reviver);
    } catch (error) {
      // QuickJS quotes the word that it stopped at, and part of a secret could not be masked.
      throw error instanceof SyntaxError ? new SyntaxError("the text is not JSON") : error;
    }
  }

  JSON.parse = (text, reviver) => {
    if (!/\d{16}/.test(text)) return parseDiscreetly(text, reviver);
    return parseDiscreetly(text, function (key, item, context) {
      if (typeof item === "number" && Math.abs(item) >= EXACT && /^-?\d+$/.test(context.source)) {
        const whole = BigInt(context.source);
        if (whole > EXACT || whole < -EXACT) item = whole;
      }
      return typeof reviver === "function" ? reviver.call(this, key, item, context) : item;
    });
  };

  // QuickJS would ignore the locale and the time zone, and give 01/02 for 2 January.
  for (const [prototype, name] of [
    [Number.prototype, "toLocaleString"],
    [BigInt.prototype, "toLocaleString"],
    [Date.prototype, "toLocaleString"],
    [Date.prototype, "toLocaleDateString"],
    [Date.prototype, "toLocaleTimeString"],
  ]) {
    const plain = prototype[name];
    Object.defineProperty(prototype, name, {
      value(locale, options) {
        if (locale === undefined && options === undefined) return plain.call(this);
        throw new TypeError(`${name} takes no locale or options here: use a script step`);
      },
    });
  }

  function refuseResult(what) {
    stop("f" + stringify(`gave ${what}, which JSON cannot hold`));
  }

  // Sees each part of the result, and refuses what JSON.stringify would silently change.
  function asData(key, value) {
    switch (typeof value) {
      case "string":
      case "boolean":
        return value;
      case "number":
        if (value === 0) return 1 / value < 0 ? rawJSON("-0.0") : value;
        if (value >= -EXACT && value <= EXACT) return value;
        // Written in full, it would be read back as a different integer.
        return Number.isFinite(value) ? rawJSON(value.toExponential()) : refuseResult(value);
      case "bigint":
        return rawJSON(String(value));
      case "undefined":
        return Array.isArray(this) ? refuseResult("a list with undefined in it") : value;
      case "object": {
        if (value === null && this[key] instanceof Date) refuseResult("an invalid Date");
        if (value === null || Array.isArray(value)) return value;
        const tag = Object.prototype.toString.call(value);
        if (tag !== "[object Object]") refuseResult(`a value of type ${tag.slice(8, -1)}`);
        return value;
      }
      default:
        return refuseResult(`a ${typeof value}`);
    }
  }

  function failure(thrown) {
    // QuickJS throws null when it has too little memory left to make an error.
    const isData = typeof thrown === "object" && !(thrown instanceof Error);
    const text = thrown === null ? "null, or out of memory" : isData ? stringify(thrown) : thrown;
    return "f" + stringify(`failed: ${String(text)}`);
  }

  const stages = {
    load(text) {
      const request = parse(text);
      values = request.values;
      for (const [path, patch, detail] of request.patches) {
        const key = path.pop();
        patches[patch](path.reduce((holder, step) => holder[step], values), key, detail);
      }
      freezeClock(request.now);
      seedRandom(request.seed);
      expression = compile(request.function);
    },
    run() {
      result = expression(...values);
    },
    write() {
      const text = stringify(result, asData);
      return text === undefined ? "u" : "v" + text;
    },
  };

  const allowed = new Set(allowedGlobals.split(" "));
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (!allowed.has(name)) delete globalThis[name];
  }

  function attempt(stage, text) {
    try {
      const reply = stages[stage](text);
      return verdict ?? reply;
    } catch (thrown) {
      return verdict ?? failure(thrown);
    }
  }

  // A stage gives the reply, or nothing if the next stage should run. Slicing makes one piece of
  // a string that was built with `+`, which the Python binding could not read.
  return (stage, text) => attempt(stage, text)?.slice();
}
