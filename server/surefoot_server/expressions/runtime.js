// Runs once in each context, and gives Python the functions in `exported`, by name.
// The other arguments are the sources of the files beside this one, which few expressions need.
(allowedGlobals, digitsSource, datesSource, localeSource) => {
  "use strict";
  const { parse, stringify, rawJSON } = JSON;
  const { Array, BigInt, Date, Error, Math, Number, Object, Proxy, Reflect, Set, String } =
    globalThis;
  const { isSafeInteger } = Number;
  const compile = eval;
  const EXACT = 2 ** 53;

  const flatten = Function.prototype.call.bind(String.prototype.slice);

  // The state of one evaluation. Once `verdict` is set it is the reply, whatever the expression
  // catches.
  let expression, values, result, now, seed, random, digits, locale, withDigits, verdict;
  // What the files beside this one give, once they have been needed.
  let newDigits, dates, newLocale, freezeData;
  // Large values that stay, frozen, between evaluations: by number, without and with their digits.
  const kept = new Map();
  const largeLists = new WeakSet();

  const useDigits = () => (digits ??= (newDigits ??= compile(digitsSource))());
  const useLocale = () => (locale ??= (newLocale ??= compile(localeSource))());
  const abandon = () => stop('f"needs a fresh context"');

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
      largeLists.add((holder[key] = new Proxy([], traps)));
    },
    kept(holder, key, number) {
      const [value, itsDigits] = kept.get(number)[+withDigits];
      holder[key] = value;
      if (itsDigits) useDigits().include(itsDigits);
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

  Date.now = () => now;
  Date.parse = parseDate;
  globalThis.Date = Date.prototype.constructor = new Proxy(Date, {
    construct: (_, given, kind) =>
      Reflect.construct(Date, given.length > 1 ? given : [given.length ? dateFrom(given[0]) : now], kind),
    apply: () => new Date(now).toString(),
  });

  // The generator is sfc32.
  function generator([a, b, c, d]) {
    const next = () => {
      const sum = (a + b + d++) | 0;
      a = b ^ (b >>> 9);
      b = (c + (c << 3)) | 0;
      c = (((c << 21) | (c >>> 11)) + sum) | 0;
      return sum >>> 0;
    };
    return () => ((next() >>> 5) * 2 ** 26 + (next() >>> 6)) / EXACT;
  }

  Math.random = () => (random ??= seed ? generator(parse(seed)) : abandon())();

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
    useDigits().remember(this, key, item, source);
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
      const id = `${kind.name}.${name}`;
      replace(kind.prototype, name, function (first, second, third) {
        return useLocale()[id].call(this, first, second, third);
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
    // In a shared context the reason is never shown, and finding it could run more of the expression.
    if (freezeData) return 'f"failed"';
    // QuickJS throws null when it has too little memory left to make an error.
    const isData = typeof thrown === "object" && !(thrown instanceof Error);
    const text = thrown === null ? "null, or out of memory" : isData ? stringify(thrown) : thrown;
    return "f" + stringify(`failed: ${String(text)}`);
  }

  function unpack(text, patchesText, hasDigits) {
    withDigits = hasDigits;
    const list = hasDigits ? parse(text, keepDigits) : parse(text);
    if (!patchesText) return list;
    for (const [path, patch, detail] of parse(patchesText)) {
      const key = path.pop();
      patches[patch](path.reduce((holder, step) => holder[step], list), key, detail);
    }
    return list;
  }

  function load(compiled, text, patchesText, hasDigits, itsNow, itsSeed) {
    expression = compiled;
    now = itsNow;
    seed = itsSeed;
    values = unpack(text, patchesText, hasDigits);
  }

  function run() {
    result = expression(...values);
  }

  function write() {
    if (typeof result === "boolean") return result ? "vtrue" : "vfalse";
    if (typeof result === "string" || (!digits && isSafeInteger(result))) return "v" + stringify(result);
    const text = stringify(result, asData);
    return text === undefined ? "u" : "v" + text;
  }

  function forget() {
    expression = values = result = random = digits = locale = verdict = undefined;
  }

  // A stage gives the reply, or nothing if the next stage should run.
  const stage = (work) => (a, b, c, d, e, f) => {
    let reply;
    try {
      reply = work(a, b, c, d, e, f);
    } catch (thrown) {
      reply = verdict ?? failure(thrown);
    }
    reply = verdict ?? reply;
    if (reply === undefined) return reply;
    forget();
    // The Python binding cannot read a string that is still in the pieces that `+` joined.
    return flatten(reply);
  };

  const exported = {
    load: stage(load),
    run: stage(run),
    write: stage(write),
    evaluate: stage((a, b, c, d, e, f) => (load(a, b, c, d, e, f), run(), write())),
    compile(source) {
      try {
        return compile(parse(source));
      } catch (fault) {
        return () => {
          throw fault;
        };
      }
    },
    share(frozenSource, inUtc) {
      freezeData = compile(frozenSource)(abandon, (value) => largeLists.has(value), inUtc);
    },
    keep(number, text, patchesText, hasDigits) {
      const [value] = unpack(text, patchesText, hasDigits);
      freezeData(value);
      if (!kept.has(number)) kept.set(number, []);
      kept.get(number)[+hasDigits] = [value, digits];
      forget();
    },
    drop(number) {
      kept.delete(number);
    },
  };

  const allowed = new Set(allowedGlobals.split(" "));
  for (const name of Object.getOwnPropertyNames(globalThis)) {
    if (!allowed.has(name)) delete globalThis[name];
  }

  return (name) => exported[name];
}
