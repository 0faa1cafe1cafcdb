// The plugin whose replies vectors.json gives. docs/plugin-abi.md says what it does.

import { Batch, register } from "./recod";

const description = `
inputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, seen: {type: list, once: true}}
options: {weight: number, 标签: text, reverse: flag, fail_with: text}
outputs: {n: number, t: time, f: flag, s: text, l: list, v: vector, ids: text, request: vector}
`;

register(description, (b: Batch): void => {
  const weight = b.number("weight");
  for (let i = 0; i < b.length && weight != 0; i++) b.rescore()[i] *= weight;
  b.setNumbers("n", b.numbers("n"));
  b.setTimes("t", b.times("t"));
  b.setFlags("f", b.flags("f"));
  b.setTexts("s", b.texts("s"));
  b.setLists("l", b.lists("l"));
  b.setVectors("v", b.vectors("v"));
  const ids = b.ids();
  for (let i = 0; i < b.length; i++) ids[i] = b.text("标签") + ids[i];
  b.setTexts("ids", ids);
  const request = new Float64Array(4);
  request.set([b.now, <f64>(b.seed >> 32), <f64>(<u32>b.seed), <f64>b.lists("seen")[0].ids.length]);
  b.setVectors("request", new Array<Float64Array>(b.length).fill(request));
  if (b.flag("reverse")) {
    const rows = new Array<i32>();
    for (let row = b.length - 1; row > 0; row--) rows.push(row);
    b.keep(rows);
  }
  const message = b.text("fail_with");
  if (message == "typo") b.number("wieght");
  if (message != "") b.fail(message);
});
