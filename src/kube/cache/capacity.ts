import { Failure } from '../../lib/errors.ts';

/** The number of objects that all mirrors together may hold, which is what bounds the gateway's memory. */
export class Capacity {
  #used = 0;

  constructor(private readonly max = Number.POSITIVE_INFINITY) {}

  /** Throws unless there is room for `count` more. */
  check(count: number): void {
    if (this.#used + count <= this.max) return;
    const remedy = 'name a namespace, or have the operator raise FAIRLEAD_MAX_OBJECTS';
    throw new Failure('LIMIT_EXCEEDED', `the gateway mirrors at most ${this.max} objects: ${remedy}`);
  }

  take(): void {
    this.check(1);
    this.#used++;
  }

  free(count: number): void {
    this.#used -= count;
  }
}
