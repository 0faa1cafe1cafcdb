// The bytes of a batch and of a reply. None of this is for plugins to use.

export const enum Role {
  Ids = 1,
  Scores,
  Value,
  Output,
  Rows,
  Error,
}

export const enum Type {
  None,
  Text,
  Number,
  Flag,
  Time,
  List,
  Vector,
}

const TYPE_NAMES: string[] = ["", "text", "number", "flag", "time", "list", "vector"];
const VERSION = 1;
const BATCH_HEADER = 24;
const CHUNK_HEADER = 16;

function aligned(n: usize): usize {
  return (n + 7) & ~7;
}

export function find(batch: usize, role: Role, type: Type, name: string): Column {
  for (let at = batch + BATCH_HEADER; at < batch + load<u32>(batch); at += load<u32>(at)) {
    const nameLength = load<u32>(at, 12);
    if (load<i32>(at, 8) == (role | (type << 16)) && String.UTF8.decodeUnsafe(at + CHUNK_HEADER, nameLength) == name) {
      return new Column(at + CHUNK_HEADER + aligned(nameLength), load<i32>(at, 4));
    }
  }
  throw new Error(`the description has no input or option "${name}" of type ${TYPE_NAMES[type]}`);
}

/** A payload, and the number of values in it. */
export class Column {
  constructor(
    private at: usize,
    readonly count: i32,
  ) {}

  offset(i: i32): i32 {
    return load<i32>(this.at + 4 * i);
  }

  numbers(): Float64Array {
    const numbers = new Float64Array(this.count);
    memory.copy(numbers.dataStart, this.at, numbers.byteLength);
    return numbers;
  }

  flags(): bool[] {
    const flags = new Array<bool>(this.count);
    memory.copy(flags.dataStart, this.at, this.count);
    return flags;
  }

  texts(): string[] {
    const bytes = this.at + 4 * (this.count + 1);
    const texts = new Array<string>(this.count);
    for (let i = 0; i < this.count; i++) {
      texts[i] = String.UTF8.decodeUnsafe(bytes + this.offset(i), this.offset(i + 1) - this.offset(i));
    }
    return texts;
  }

  /** Returns vectors, or the scores of lists. */
  vectors(): Float64Array[] {
    const numbers = new Column(this.elements(), this.offset(this.count)).numbers();
    const vectors = new Array<Float64Array>();
    for (let i = 0; i < this.count; i++) vectors.push(numbers.subarray(this.offset(i), this.offset(i + 1)));
    return vectors;
  }

  /** Returns the ids of all the lists. */
  listIds(): string[] {
    const entries = this.offset(this.count);
    return new Column(this.elements() + 8 * entries, entries).texts();
  }

  private elements(): usize {
    return aligned(this.at + 4 * (this.count + 1));
  }
}

/** A reply that is being written, outside the collector's heap. */
export class Reply {
  private at: usize = heap.alloc(8);
  private room: usize = 8;
  private size: usize = 0;
  private chunk: usize = 0;

  clear(): Reply {
    this.size = 0;
    return this.word(0).word(VERSION);
  }

  finish(): usize {
    store<u32>(this.at, <u32>this.size);
    return this.at;
  }

  begin(role: Role, type: Type, name: string, count: i32): Reply {
    this.chunk = this.size;
    return this.word(0).word(count).word(role | (type << 16)).word(String.UTF8.byteLength(name)).text(name).pad();
  }

  end(): void {
    this.pad();
    store<u32>(this.at + this.chunk, <u32>(this.size - this.chunk));
  }

  bytes(from: usize, size: usize): Reply {
    memory.copy(this.extend(size), from, size);
    return this;
  }

  numbers(numbers: Float64Array): Reply {
    return this.bytes(numbers.dataStart, numbers.byteLength);
  }

  texts(texts: string[]): Reply {
    this.word(0);
    for (let i = 0, end = 0; i < texts.length; i++) this.word((end += String.UTF8.byteLength(texts[i])));
    for (let i = 0; i < texts.length; i++) this.text(texts[i]);
    return this;
  }

  vectors(vectors: Float64Array[]): Reply {
    this.word(0);
    for (let i = 0, end = 0; i < vectors.length; i++) this.word((end += vectors[i].length));
    this.pad();
    for (let i = 0; i < vectors.length; i++) this.numbers(vectors[i]);
    return this;
  }

  private word(x: i32): Reply {
    store<i32>(this.extend(4), x);
    return this;
  }

  private text(text: string): Reply {
    String.UTF8.encodeUnsafe(changetype<usize>(text), text.length, this.extend(String.UTF8.byteLength(text)));
    return this;
  }

  private pad(): Reply {
    const size = aligned(this.size) - this.size;
    memory.fill(this.extend(size), 0, size);
    return this;
  }

  /** Adds size bytes to the reply, and returns their address. */
  private extend(size: usize): usize {
    this.size += size;
    if (this.size > this.room) {
      this.room = 2 * this.size;
      this.at = heap.realloc(this.at, this.room);
    }
    return this.at + this.size - size;
  }
}
