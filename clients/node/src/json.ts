/** JSON in which a number keeps its digits. An integer past 2^53 is a bigint. */

import { randomUUID } from "node:crypto";

export type Json =
  null | boolean | number | bigint | string | readonly Json[] | { readonly [key: string]: Json };

type Revive = (value: Json) => unknown;

// Node 20's JSON cannot read or write a number's own text, so a number crosses it as marked text.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}([-+.\\deE]+)"`, "g");
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;
const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[-+]?\d+)?$/i;
// Finds every number that JavaScript would write in another way, and a few more.
const MAY_CHANGE = /\d(?:[\d.]{15}|\.0{6}|\.\d*0\b|e[-+]?\d)|-0\b/i;

// A number cannot carry its text, so the text is kept by the object or list that holds it.
const sources = new WeakMap<object, Map<string, string>>();

/** The number at `holder[key]` as JSON writes it: with the digits that it came with, if any. */
export function digitsOf(holder: object, key: string | number): string {
  const value: unknown = Reflect.get(holder, key);
  return sourceOf(holder, String(key), value) ?? String(value);
}

/** Sets `holder[key]` to what `text` holds, so that even a bare number keeps its digits. */
export function parseJsonInto(holder: object, key: string, text: string, revive?: Revive): void {
  const list = parseJson(`[${text}]`, revive) as Json[];
  Reflect.set(holder, key, list[0]);
  const source = sources.get(list)?.get("0");
  if (source) remember(holder, key, source);
}

/** `revive` may replace each value, innermost first. */
export function parseJson(text: string, revive?: Revive): Json {
  const marked = MAY_CHANGE.test(text) ? markNumbers(text) : text;
  if (marked === text && !revive) return JSON.parse(text); // Several times as fast.
  return JSON.parse(marked, function (this: object, key, value: Json) {
    if (typeof value !== "string" || !value.startsWith(MARK)) return revive ? revive(value) : value;
    const source = value.slice(MARK.length);
    if (isBigInteger(source)) return BigInt(source);
    remember(this, key, source);
    return Number(source);
  });
}

/** Throws a TypeError for what JSON.stringify would silently turn into null or `{}`. */
export function toJson(value: Json): string {
  const text = JSON.stringify(value, function (this: object, key, item: unknown) {
    if (typeof item === "bigint") return MARK + item;
    const source = sourceOf(this, key, item);
    if (source) return MARK + source;
    if (!isJson(item) && !(item === undefined && key && !Array.isArray(this))) {
      throw new TypeError(`${String(item)}${key && ` at '${key}'`} cannot be written as JSON`);
    }
    return item;
  });
  return text.replace(MARKED, "$1");
}

function isJson(item: unknown): boolean {
  if (typeof item === "object") {
    return (
      !item || Array.isArray(item) || !(Symbol.iterator in item || Symbol.asyncIterator in item)
    );
  }
  return typeof item === "string" || typeof item === "boolean" || Number.isFinite(item);
}

function remember(holder: object, key: string, source: string): void {
  sources.set(holder, (sources.get(holder) ?? new Map()).set(key, source));
}

function sourceOf(holder: object, key: string, value: unknown): string | undefined {
  const source = typeof value === "number" ? sources.get(holder)?.get(key) : undefined;
  return source && Object.is(Number(source), value) ? source : undefined;
}

function isBigInteger(token: string): boolean {
  return /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
}

function markNumbers(text: string): string {
  let inString = false;
  return text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    if (inString || !NUMBER.test(token)) return token;
    return isBigInteger(token) || String(Number(token)) !== token ? `"${MARK}${token}"` : token;
  });
}
