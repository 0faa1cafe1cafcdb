// The colours of tiers and of a chart's lines. In Explain, a colour always means a tier.

const COLOURS = 8;

export const nthColour = (n) => `var(--c${n % COLOURS})`;

// palette returns a function that gives each name a colour, the same from one request to the next.
export function palette() {
  const seen = [];
  return (name) => {
    if (!seen.includes(name)) seen.push(name);
    return nthColour(seen.indexOf(name));
  };
}

const storeColour = palette();
storeColour("local");

export function tierColour(tier) {
  if (!tier) return "var(--bad)";
  return tier.startsWith("bloom ") ? "var(--faint)" : storeColour(tier);
}
