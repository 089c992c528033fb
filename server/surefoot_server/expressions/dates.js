// Reads dates as Node does in UTC. Engines agree only on strict ISO 8601 and guess at the rest, each
// in its own way, so the common forms are read here and the others refused.
(() => {
  "use strict";
  const MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split(" ");
  const ZONES = { edt: -4, est: -5, cdt: -5, cst: -6, mdt: -6, mst: -7, pdt: -7, pst: -8 };

  const ISO =
    /^(\d{4}|(?!-0{6})[-+]\d{6})(?:-(\d\d)(?:-(\d\d))?)?(?:t(\d\d):(\d\d)(?::(\d\d)(?:\.(\d+))?)?(?:z|([-+])(\d\d):?(\d\d))?)?$/;
  const NAME = `(?<name>${MONTHS.join("|")})[a-z]*(?:\\.(?= ))?`;
  const YEAR = "(?<year>[1-9]\\d{3})";
  const DAYS = [
    `${YEAR}[-/.](?<month>\\d\\d?)[-/.](?<day>\\d\\d?)`,
    `(?<month>\\d\\d?)/(?<day>\\d\\d?)/${YEAR}`,
    `(?<day>\\d\\d?)[- ]${NAME}(?:-|,? )${YEAR}`,
    `${NAME}(?: (?<day>\\d\\d?))?,? ${YEAR}`,
  ];
  const WEEKDAY = "(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?";
  const TIME =
    "(?:,? (?<hour>[01]?\\d|2[0-3]):(?<minute>[0-5]\\d)(?::(?<second>[0-5]\\d)(?:\\.(?<fraction>\\d+))?)?" +
    `(?: (?<half>[ap]m)\\b)?(?: (?<zone>${Object.keys(ZONES).join("|")})|` +
    "(?:z| (?:z|utc?|gmt))?(?: ?(?<sign>[-+])(?<hours>\\d\\d)(?::?(?<minutes>[0-5]\\d))?)?)" +
    "(?: \\([^()]*\\))?)?";
  let written;

  // A day past the end of its month runs into the next, as it does in Node.
  function instant(year, month, day, hour, minute, second, fraction, offset) {
    const millisecond = Number(fraction.slice(0, 3).padEnd(3, "0"));
    const endsDay = hour === 24 && !minute && !second && !Number(fraction);
    if (month < 1 || month > 12 || day < 1 || day > 31) return NaN;
    if ((hour > 23 && !endsDay) || minute > 59 || second > 59) return NaN;
    // Date.UTC takes the years 0 to 99 for 1900 to 1999. The calendar repeats every 400 years.
    const cycles = year >= 0 && year < 100 ? 1 : 0;
    const days = day - cycles * 146097;
    return Date.UTC(year + cycles * 400, month - 1, days, hour, minute - offset, second, millisecond);
  }

  const minutesEast = (sign, hours = 0, minutes = 0) => (sign === "-" ? -1 : 1) * (hours * 60 + +minutes);

  function fromIso(match) {
    const [, year, month = 1, day = 1, hour = 0, minute = 0, second = 0, fraction = ""] = match;
    const [sign, hours, minutes] = match.slice(8);
    if (hours > 23 || minutes > 59) return NaN;
    const offset = minutesEast(sign, hours, minutes);
    return instant(+year, +month, +day, +hour, +minute, +second, fraction, offset);
  }

  function fromWritten(found) {
    const { year, name, day = 1, hour = 0, minute = 0, second = 0, fraction = "", half, zone } = found;
    if (half && hour > 12) return NaN;
    const month = name ? 1 + MONTHS.indexOf(name) : +found.month;
    const hour24 = half ? (hour % 12) + (half === "pm" ? 12 : 0) : +hour;
    const offset = zone ? 60 * ZONES[zone] : minutesEast(found.sign, found.hours, found.minutes);
    return instant(+year, month, +day, hour24, +minute, +second, fraction, offset);
  }

  return function parse(given) {
    const text = `${given}`.toLowerCase();
    const iso = ISO.exec(text);
    if (iso) return fromIso(iso);
    if (!/\d/.test(text)) return NaN;
    written ??= DAYS.map((day) => new RegExp(`^${WEEKDAY}${day}${TIME}$`));
    const tidy = text.trim().replace(/\s+/g, " ");
    for (const form of written) {
      const match = form.exec(tidy);
      if (match) return fromWritten(match.groups);
    }
    // The text is left out, since part of a secret could not be masked.
    throw new RangeError("a date is in no form known here: write it as 2030-01-31T09:00:00Z");
  };
})();
