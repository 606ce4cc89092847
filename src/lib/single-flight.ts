/** Concurrent calls with the same key share one piece of work. */
export class SingleFlight<T> {
  readonly #flying = new Map<string, Promise<T>>();

  share(key: string, work: () => Promise<T>): Promise<T> {
    const flight = this.#flying.get(key) ?? work().finally(() => this.#flying.delete(key));
    this.#flying.set(key, flight);
    return flight;
  }
}
