// Writes numbers, times and values for people.

export const whole = (n) => n.toLocaleString("en");

export const plural = (n, thing) => `${whole(n)} ${thing}${n === 1 ? "" : "s"}`;

// short formats a number to three significant digits.
export const short = (x) => String(Number(x.toPrecision(3)));

export const signed = (x) => `${x < 0 ? "−" : "+"}${short(Math.abs(x))}`;

// percent writes a share as a CSS length.
export const percent = (share) => `${100 * share}%`;

export const clock = (time) => new Date(time).toLocaleTimeString();

export const moment = (time) => new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  return `${short(bytes / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// fieldValue writes the value of an item's field or feature. A whole number, such as a year, keeps all its digits.
export function fieldValue(value) {
  if (Array.isArray(value)) return value.map(fieldValue).join(", ");
  if (typeof value === "number") return Number.isInteger(value) ? String(value) : short(value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}
