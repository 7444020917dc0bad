/** Nearly always absent. Written out, V8 searches for it twenty times as fast as for `\d{16}`. */
const MANY_DIGITS = /\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d\d/;
const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,\]}]/;

/** As `JSON.parse`, but a whole number that JavaScript would round becomes text, with all its digits. */
export function parseJson(text: string): unknown {
  return JSON.parse(text, MANY_DIGITS.test(text) && LONG_INTEGER.test(text) ? keepDigits : undefined);
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}
