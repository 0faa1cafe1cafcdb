// The AssemblyScript SDK for recod's plugins, for version 1 of the ABI. A plugin calls register at its
// top level, and is compiled together with exports.ts:
//
//   asc plugin.ts recod/exports.ts --exportStart _initialize --use abort=recod/index/logAndAbort -O3 -o plugin.wasm
//
// An instance has one call at a time. A throw is logged, and ends the instance.

import { Column, Reply, Role, Type, find } from "./wire";

// @ts-ignore: a decorator
@external("wasi_snapshot_preview1", "fd_write")
declare function fd_write(fd: i32, parts: usize, count: usize, written: usize): i32;

/** Writes a line to recod's log. */
export function log(line: string): void {
  const bytes = String.UTF8.encode(line + "\n");
  const part = memory.data(12);
  store<usize>(part, changetype<usize>(bytes));
  store<usize>(part, bytes.byteLength, 4);
  fd_write(2, part, 1, part + 8);
}

/** Takes the place of AssemblyScript's abort, which needs JavaScript. */
export function logAndAbort(message: string | null, file: string | null, line: u32, _column: u32): void {
  log(`${message ? message : "abort"} at ${file ? file : "?"}:${line}`);
  unreachable();
}

/** A list of ids, each with a score. */
export class List {
  constructor(
    public ids: string[],
    public scores: Float64Array,
  ) {}
}

/** What register was given, for exports.ts. */
export class Plugin {
  static description: string = "";
  static run: (b: Batch) => void = (b: Batch): void => b.fail("register was not called");
}

/** Sets the plugin's description, which is YAML, and the function that takes each batch. */
export function register(description: string, run: (b: Batch) => void): void {
  Plugin.description = description;
  Plugin.run = run;
}

/**
 * The items that a step sends to the plugin, and the plugin's reply.
 *
 * A column has one value for each item. The column of an option, or of an input marked once, has a
 * single value. Asking for a name or type that the description does not have throws. Each call
 * makes a copy, so ask outside a loop. Times are milliseconds since 1970.
 */
export class Batch {
  /** The number of items, at least 1. */
  readonly length: i32;
  /** The time of the request. */
  readonly now: f64;
  /** The seed of the request. Derive all randomness from the seed, so that a page can be repeated. */
  readonly seed: u64;

  private newScores: Float64Array | null = null;
  private error: string | null = null;

  constructor(
    private at: usize,
    private reply: Reply,
  ) {
    this.length = find(at, Role.Scores, Type.Number, "").count;
    this.now = load<f64>(at, 8);
    this.seed = load<u64>(at, 16);
  }

  /** Returns the ids of the items. */
  ids(): string[] {
    return find(this.at, Role.Ids, Type.Text, "").texts();
  }

  /** Returns the scores that the items came with. */
  scores(): Float64Array {
    return find(this.at, Role.Scores, Type.Number, "").numbers();
  }

  /** Returns the column of the named input or option of type number. */
  numbers(name: string): Float64Array {
    return this.value(Type.Number, name).numbers();
  }

  /** Returns the column of the named input or option of type time. */
  times(name: string): Float64Array {
    return this.value(Type.Time, name).numbers();
  }

  /** Returns the column of the named input or option of type flag. */
  flags(name: string): bool[] {
    return this.value(Type.Flag, name).flags();
  }

  /** Returns the column of the named input or option of type text. */
  texts(name: string): string[] {
    return this.value(Type.Text, name).texts();
  }

  /** Returns the column of the named input or option of type vector. */
  vectors(name: string): Float64Array[] {
    return this.value(Type.Vector, name).vectors();
  }

  /** Returns the column of the named input or option of type list. */
  lists(name: string): List[] {
    const column = this.value(Type.List, name);
    const scores = column.vectors();
    const ids = column.listIds();
    const lists = new Array<List>();
    for (let i = 0; i < column.count; i++) {
      lists.push(new List(ids.slice(column.offset(i), column.offset(i + 1)), scores[i]));
    }
    return lists;
  }

  /** Returns the single value of a number option, or of a number input marked once. */
  number(name: string): f64 {
    return this.numbers(name)[0];
  }

  /** Returns the single value of a text option, or of a text input marked once. */
  text(name: string): string {
    return this.texts(name)[0];
  }

  /** Returns the single value of a flag option, or of a flag input marked once. */
  flag(name: string): bool {
    return this.flags(name)[0];
  }

  /**
   * Returns the items' new scores, for the plugin to change in place. They start as the old scores.
   * The items are ordered by the new scores, unless keep gives an order.
   */
  rescore(): Float64Array {
    if (!this.newScores) this.newScores = this.scores();
    return this.newScores!;
  }

  /**
   * Sets the items to keep, by their positions in the batch, in their new order.
   * If the description says per_item, the order is ignored.
   */
  keep(rows: i32[]): void {
    this.reply.begin(Role.Rows, Type.None, "", rows.length).bytes(rows.dataStart, 4 * rows.length).end();
  }

  /** Sets the named number output, with a value for every item, kept or not, in the batch's order. */
  setNumbers(name: string, numbers: Float64Array): void {
    this.reply.begin(Role.Output, Type.Number, name, numbers.length).numbers(numbers).end();
  }

  /** Sets the named time output, with a value for every item, kept or not, in the batch's order. */
  setTimes(name: string, times: Float64Array): void {
    this.reply.begin(Role.Output, Type.Time, name, times.length).numbers(times).end();
  }

  /** Sets the named flag output, with a value for every item, kept or not, in the batch's order. */
  setFlags(name: string, flags: bool[]): void {
    this.reply.begin(Role.Output, Type.Flag, name, flags.length).bytes(flags.dataStart, flags.length).end();
  }

  /** Sets the named text output, with a value for every item, kept or not, in the batch's order. */
  setTexts(name: string, texts: string[]): void {
    this.reply.begin(Role.Output, Type.Text, name, texts.length).texts(texts).end();
  }

  /** Sets the named vector output, with a value for every item, kept or not, in the batch's order. */
  setVectors(name: string, vectors: Float64Array[]): void {
    this.reply.begin(Role.Output, Type.Vector, name, vectors.length).vectors(vectors).end();
  }

  /** Sets the named list output, with a value for every item, kept or not, in the batch's order. */
  setLists(name: string, lists: List[]): void {
    const whole = lists.every((list: List): bool => list.ids.length == list.scores.length);
    if (!whole) throw new Error("a list must have a score for each of its ids");
    const scores = lists.map<Float64Array>((list: List): Float64Array => list.scores);
    const ids = lists.map<string[]>((list: List): string[] => list.ids).flat();
    this.reply.begin(Role.Output, Type.List, name, lists.length).vectors(scores).texts(ids).end();
  }

  /** Fails the step when the plugin's function returns. The plugin goes on. */
  fail(message: string): void {
    this.error = message;
  }

  /** For exports.ts: runs the plugin, and returns the address of its reply. */
  answer(): usize {
    this.reply.clear();
    Plugin.run(this);
    const error = this.error;
    const scores = this.newScores;
    if (error !== null) {
      this.reply.clear().begin(Role.Error, Type.None, error, 0).end();
    } else if (scores) {
      this.reply.begin(Role.Scores, Type.Number, "", scores.length).numbers(scores).end();
    }
    return this.reply.finish();
  }

  private value(type: Type, name: string): Column {
    return find(this.at, Role.Value, type, name);
  }
}
