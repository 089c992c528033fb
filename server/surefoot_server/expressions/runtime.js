// Runs once in each fresh context, and gives interpreter.py the three stages of one evaluation.
// The other arguments are the sources of the files beside this one, which few expressions need.
(allowedGlobals, digitsSource, datesSource, localeSource) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { Array, BigInt, Date, Error, Math, Number, Object, Proxy, Reflect, Set, String } =
    globalThis;
  const compile = eval;
  const EXACT = 2 ** 53;

  let expression, values, result;
  // What those files give, once they have been needed.
  let digits, dates, locale;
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
      digits?.adopt(holder[key]);
    },
  };

  const parseDate = (text) => (dates ??= compile(datesSource))(text);

  function dateFrom(value) {
    // An object that is not a Date, such as a list of one text, is read as its text.
    return ["string", "object"].includes(typeof value?.valueOf()) ? parseDate(value) : value;
  }

  function setUpDates(now) {
    Date.now = () => now;
    Date.parse = parseDate;
    globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
      construct: (_, given, kind) =>
        Reflect.construct(Date, given.length > 1 ? given : [given.length ? dateFrom(given[0]) : now], kind),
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

  function exactNumber(holder, key, value) {
    if (typeof value === "bigint") return rawJSON(String(value));
    if (typeof value !== "number") return value;
    if (!Number.isFinite(value)) throw new TypeError(`JSON cannot hold ${value}`);
    const text = digits?.recall(holder, key, value);
    return text ? rawJSON(text) : value;
  }

  // A reviver that changes nothing but integers too large for a number.
  function keepDigits(key, item, { source }) {
    if (typeof item !== "number" || !source) return item;
    if (Math.abs(item) >= EXACT && /^-?\d+$/.test(source)) {
      const whole = BigInt(source);
      if (whole > EXACT || whole < -EXACT) return whole;
    }
    (digits ??= compile(digitsSource)).remember(this, key, item, source);
    return item;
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
    function write(key, item) {
      if (typeof replacer === "function") item = replacer.call(this, key, item);
      return exactNumber(this, key, item);
    }
    return stringify(value, write, space);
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
    // A reviver is slow, and is needed only for many digits, a last zero or an exponent.
    if (!/\d(?:[\d.]{15}|\.0000|\.\d*0\b|e)/i.test(text)) return parseDiscreetly(text, reviver);
    return parseDiscreetly(text, function (key, item, context) {
      item = keepDigits.call(this, key, item, context);
      return typeof reviver === "function" ? reviver.call(this, key, item, context) : item;
    });
  };

  function replace(prototype, name, value) {
    Object.defineProperty(prototype, name, { value, writable: true, configurable: true });
  }

  for (const [kind, ...names] of [
    [Number, "toLocaleString"],
    [BigInt, "toLocaleString"],
    [Array, "toLocaleString"],
    [Object.getPrototypeOf(Int8Array), "toLocaleString"],
    [Date, "toLocaleString", "toLocaleDateString", "toLocaleTimeString"],
    [String, "localeCompare", "toLocaleLowerCase", "toLocaleUpperCase"],
  ]) {
    for (const name of names) {
      let method;
      replace(kind.prototype, name, function (first, second, third) {
        method ??= (locale ??= compile(localeSource))[`${kind.name}.${name}`];
        return method.call(this, first, second, third);
      });
    }
  }

  // Node names the time zone.
  for (const name of ["toString", "toTimeString"]) {
    const plain = Date.prototype[name];
    replace(Date.prototype, name, function () {
      return plain.call(this).replace(/GMT\+0000$/, "$& (Coordinated Universal Time)");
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
      case "number": {
        const text = digits?.recall(this, key, value);
        if (text) return rawJSON(text);
        if (value >= -EXACT && value <= EXACT) return value;
        // Written in full, it would be read back as a different integer.
        return Number.isFinite(value) ? rawJSON(value.toExponential()) : refuseResult(value);
      }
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
    load(text, hasDigits) {
      const request = hasDigits ? parse(text, keepDigits) : parse(text);
      values = request.values;
      for (const [path, patch, detail] of request.patches) {
        const key = path.pop();
        patches[patch](path.reduce((holder, step) => holder[step], values), key, detail);
      }
      setUpDates(request.now);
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

  function attempt(stage, ...given) {
    try {
      const reply = stages[stage](...given);
      return verdict ?? reply;
    } catch (thrown) {
      return verdict ?? failure(thrown);
    }
  }

  // A stage gives the reply, or nothing if the next stage should run. Slicing makes one piece of
  // a string that was built with `+`, which the Python binding could not read.
  return (stage, ...given) => attempt(stage, ...given)?.slice();
}
