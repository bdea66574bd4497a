/** Consecutive bytes of a log, which are added at the end and dropped from the start. */
class Stretch {
  /** The place in the log of the first byte that it still has. */
  offset: number;
  #buffer = Buffer.alloc(0);
  #start = 0;
  #end = 0;

  constructor(offset: number) {
    this.offset = offset;
  }

  get bytes(): Buffer {
    return this.#buffer.subarray(this.#start, this.#end);
  }

  append(bytes: Buffer): void {
    if (this.#end + bytes.length > this.#buffer.length) {
      const grown = Buffer.allocUnsafe(2 * (this.#end - this.#start) + bytes.length);
      this.#end = this.bytes.copy(grown);
      this.#start = 0;
      this.#buffer = grown;
    }
    this.#end += bytes.copy(this.#buffer, this.#end);
  }

  dropBefore(offset: number): void {
    const count = Math.max(0, Math.min(offset - this.offset, this.#end - this.#start));
    this.#start += count;
    this.offset += count;
  }
}

/** The part of an attempt's log that the server lacks. As the server does, it keeps only head and tail. */
export class Log {
  readonly #half: number;
  readonly #head = new Stretch(0);
  readonly #tail: Stretch;
  #length = 0;

  constructor(limit: number) {
    this.#half = Math.ceil(limit / 2);
    this.#tail = new Stretch(this.#half);
  }

  /** How many bytes wait. */
  get size(): number {
    return this.#head.bytes.length + this.#tail.bytes.length;
  }

  write(text: string): void {
    const bytes = Buffer.from(text);
    const room = Math.max(0, this.#half - this.#length);
    this.#length += bytes.length;
    this.#head.append(bytes.subarray(0, room));
    this.#tail.append(bytes.subarray(room));
    this.#tail.dropBefore(this.#length - this.#half);
  }

  /** The first bytes that wait, up to `most`. They stay until they are confirmed. */
  peek(most: number): { offset: number; bytes: Buffer } {
    const stretch = this.#head.bytes.length > 0 ? this.#head : this.#tail;
    return { offset: stretch.offset, bytes: stretch.bytes.subarray(0, most) };
  }

  confirm(end: number): void {
    this.#head.dropBefore(end);
    this.#tail.dropBefore(end);
  }
}
