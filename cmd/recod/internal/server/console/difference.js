// Says how two pages differ.

import { html } from "./dom.js";
import { plural, short } from "./format.js";

const differ = (a, b) => JSON.stringify(a) !== JSON.stringify(b);
const indexOf = (items) => new Map(items.map((item, position) => [item.id, { ...item, position }]));

// markGone returns a function that marks an item which the later page lacks.
export function markGone(later) {
  const kept = indexOf(later);
  return (item) => !kept.has(item.id) && html("span", { class: "change gone" }, "gone");
}

// markNew returns a function that marks an item which the earlier page lacks.
export function markNew(earlier) {
  const known = indexOf(earlier);
  return (item) => !known.has(item.id) && html("span", { class: "change new" }, "new");
}

// markChanges is like markNew, and also marks how far an item has moved, and the score that it had.
export function markChanges(earlier, later) {
  const before = indexOf(earlier);
  const after = indexOf(later);
  const asNew = markNew(earlier);
  return (item) => {
    const old = before.get(item.id);
    if (!old) return asNew(item);
    const risen = old.position - after.get(item.id).position;
    return html("span", { class: "change" },
      risen !== 0 && html("span", {}, `${risen > 0 ? "↑" : "↓"}${Math.abs(risen)}`),
      old.score !== item.score && html("span", {}, `was ${short(old.score)}`));
  };
}

// summarise names every way in which the draft's answer differs from the live one.
export function summarise(live, draft) {
  if (!live.items && !draft.items) return "no page on either side";
  if (!live.items) return "only the draft has a page";
  if (!draft.items) return "the draft has no page";
  const before = indexOf(live.items);
  const after = indexOf(draft.items);
  const common = draft.items.filter(({ id }) => before.has(id));
  const changed = (member, label) => {
    const count = common.filter((item) => differ(item[member], before.get(item.id)[member])).length;
    return count > 0 && `${label} of ${plural(count, "item")} changed`;
  };
  const titles = ({ rows }) => rows?.map(({ title }) => title);
  const lengths = ({ rows }) => rows?.map(({ ids }) => ids.length);
  const differences = [
    after.size !== before.size && `${after.size < before.size ? "shorter" : "longer"}: ${plural(after.size, "item")}, not ${before.size}`,
    common.length < after.size && `${after.size - common.length} new`,
    common.length < before.size && `${before.size - common.length} gone`,
    differ(common.map(({ id }) => id), [...before.keys()].filter((id) => after.has(id))) && "in another order",
    changed("score", "the score"),
    changed("fields", "the fields"),
    changed("source", "the source"),
    (differ(titles(live), titles(draft)) || differ(lengths(live), lengths(draft))) && "other rows",
    differ(live.experiments, draft.experiments) && "another arm",
    differ(live.degraded, draft.degraded) && "degraded differently",
    Boolean(live.next) !== Boolean(draft.next) && (draft.next ? "the feed goes on" : "the feed ends here"),
  ];
  return differences.filter(Boolean).join(" · ") || "the same page";
}
