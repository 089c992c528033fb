/** JSON that keeps every integer: one past 2^53 is a bigint. */

import { randomUUID } from "node:crypto";

export type Json =
  null | boolean | number | bigint | string | readonly Json[] | { readonly [key: string]: Json };

// Node 20's JSON cannot read or write a number's own text, so a bigint crosses it as marked text.
const MARK = randomUUID();
const MARKED = new RegExp(`"${MARK}(-?\\d+)"`, "g");
const TOKEN = /\\.|"|-?\d[\d.eE+-]*/g;

/** `revive` may replace each value, innermost first. */
export function parseJson(text: string, revive = (value: Json): unknown => value): Json {
  return JSON.parse(/\d{16}/.test(text) ? markBigIntegers(text) : text, (_, value: Json) =>
    typeof value === "string" && value.startsWith(MARK)
      ? BigInt(value.slice(MARK.length))
      : revive(value),
  );
}

/** Throws a TypeError for what JSON.stringify would silently turn into null or `{}`. */
export function toJson(value: Json): string {
  const text = JSON.stringify(value, function (this: unknown, key, item: unknown) {
    if (typeof item === "bigint") return MARK + item;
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

function markBigIntegers(text: string): string {
  let inString = false;
  return text.replace(TOKEN, (token) => {
    if (token === '"') inString = !inString;
    const isBig = !inString && /^-?\d+$/.test(token) && !Number.isSafeInteger(Number(token));
    return isBig ? `"${MARK}${token}"` : token;
  });
}
