// An output filter: a per-item plugin that drops rows, with an input that it takes once.

import { Batch, register } from "../../../plugins/sdk/assemblyscript";

const description = `
about: Drops the items whose text has a blocked word or phrase, in any letter case.
per_item: true
inputs:
  text: text
  muted: {type: list, once: true, default: [], doc: the words that this user has blocked}
options:
  words: {type: list, default: [], doc: the words that are blocked for everyone}
`;

/** Whether a character is part of a word, in a script that puts spaces between words. */
function inWord(code: i32): bool {
  const digit = code >= 0x30 && code <= 0x39;
  const ascii = code >= 0x61 && code <= 0x7a;
  const latinGreekOrCyrillic = code >= 0xc0 && code < 0x530;
  return digit || ascii || latinGreekOrCyrillic;
}

/** Whether text has the word, and not only as a part of a longer one. */
function has(text: string, word: string): bool {
  for (let at = text.indexOf(word); at >= 0; at = text.indexOf(word, at + 1)) {
    const end = at + word.length;
    const runsIn = inWord(text.charCodeAt(at - 1)) && inWord(text.charCodeAt(at));
    const runsOn = inWord(text.charCodeAt(end - 1)) && inWord(text.charCodeAt(end));
    if (!runsIn && !runsOn) return true;
  }
  return false;
}

register(description, (b: Batch): void => {
  const blocked = b.lists("words")[0].ids.concat(b.lists("muted")[0].ids);
  const words = blocked.map<string>((word: string): string => word.toLowerCase());
  const texts = b.texts("text");
  const rows = new Array<i32>();
  for (let row = 0; row < b.length; row++) {
    const text = texts[row].toLowerCase();
    let clean = true;
    for (let i = 0; i < words.length && clean; i++) clean = !has(text, words[i]);
    if (clean) rows.push(row);
  }
  b.keep(rows);
});
