// Numbers, times and names as the page writes them.

const integers = new Intl.NumberFormat("en-US");
const dates = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const number = (value: number): string => integers.format(value);

export const count = (value: number, noun: string): string => `${number(value)} ${noun}${value === 1 ? "" : "s"}`;

export const date = (time: string | number): string => (time ? dates.format(new Date(time)) : "");

export function duration(seconds: number): string {
  if (seconds < 0.9995) return `${Math.round(Math.max(0, seconds) * 1000)} ms`;
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const whole = Math.round(seconds);
  const minutes = Math.floor(whole / 60);
  return minutes < 60 ? `${minutes}m ${whole % 60}s` : `${Math.floor(minutes / 60)}h ${minutes % 60}m`;
}

/** Empty when nothing had a price. */
export function cost(dollars: number | null | undefined): string {
  if (dollars == null) return "";
  return dollars > 0 && dollars < 0.00005 ? "<$0.0001" : `$${dollars.toFixed(dollars < 1 ? 4 : 2)}`;
}

export function clip(text: string, length: number): string {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

export const joined = (...parts: (string | false | null | undefined)[]): string => parts.filter(Boolean).join(" · ");

export const classes = (...names: (string | false | undefined)[]): string => names.filter(Boolean).join(" ");

/** A command line that can be pasted into a POSIX shell. */
export function commandLine(words: string[]): string {
  return words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`)).join(" ");
}

const TYPE_NAMES: Record<string, string> = { agent: "model", human_gate: "gate", for_each: "for each" };

export const typeName = (type: string): string => TYPE_NAMES[type] ?? type;

/** A route's condition without its braces. */
export function condition(when: string): string {
  const option = /^selection == '(.*)'$/s.exec(when)?.[1];
  return option ?? /^\{\{((?:(?!\}\}).)*)\}\}$/s.exec(when.trim())?.[1]?.trim() ?? when;
}
