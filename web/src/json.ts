const LONG_INTEGER = /[:,[]\s*-?\d{16,}\s*[,\]}]/;

/** As `JSON.parse`, but a whole number that JavaScript would round becomes text, with all its digits. */
export function parseJson(text: string): unknown {
  return JSON.parse(text, LONG_INTEGER.test(text) ? keepDigits : undefined);
}

function keepDigits(_key: string, value: unknown, context?: { source?: string }): unknown {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}
