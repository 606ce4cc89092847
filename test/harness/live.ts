import { randomUUID } from 'node:crypto';
import jsonPatch, { type Operation } from 'fast-json-patch';
import type { FormattedExecutionResult } from 'graphql';
import { expect, onTestFinished } from 'vitest';
import type { Client, StreamTransport, Variables } from './client.ts';

export interface LiveOptions {
  form?: (typeof FORMS)[number];
  transport?: StreamTransport;
  /** Such as `throttleMs: 0`. */
  args?: string;
  patches?: boolean;
}

export const FORMS = ['directive', 'subscription'] as const;

/** A live query of `fields`, and all that it has been sent. */
export class Live<Data = unknown> {
  /** As they were on the wire. */
  readonly messages: FormattedExecutionResult[] = [];
  /** With patches applied. */
  readonly results: FormattedExecutionResult[] = [];
  /** The code that it ended with, or COMPLETE. */
  ending: string | undefined;
  readonly close: () => void;

  constructor(
    private readonly client: Client,
    readonly fields: string,
    private readonly options: LiveOptions = {},
  ) {
    const { transport = 'ws', args, patches } = options;
    const live = args ? `live(${args})` : 'live';
    // The fields have their own line, so that errors have the same locations in every form.
    const query = this.#isSubscription ? `subscription { ${live} {\n${fields}\n} }` : `query @${live} {\n${fields}\n}`;
    const extensions: Variables | undefined = patches ? { livePatches: true } : undefined;
    this.close = client.open({ query, extensions }, transport, {
      next: (message) => this.#receive(message),
      end: (errors) => {
        this.ending ??= errors ? String(errors[0]?.extensions?.code ?? errors[0]?.message) : 'COMPLETE';
      },
    });
    onTestFinished(this.close);
  }

  /** Resolves once the first result has come. */
  static async open<Data>(...args: ConstructorParameters<typeof Live>): Promise<Live<Data>> {
    const live = new Live<Data>(...args);
    await expect.poll(() => live.results.length > 0 || live.ending).toBe(true);
    return live;
  }

  /** The last result, in the form that a query has. */
  get last(): FormattedExecutionResult<Data> {
    const { data, errors } = this.results.at(-1) ?? {};
    const inner = this.#isSubscription && data ? data.live : data;
    const moved = errors?.map((error) => ({ ...error, path: error.path?.slice(this.#isSubscription ? 1 : 0) }));
    // A test says what shape its own query has.
    return { data: inner as Data, ...(moved && { errors: moved }) };
  }

  get text(): string {
    return JSON.stringify(this.last);
  }

  /** Waits until the last result is what the same query answers. Each is a new document, so it is never compiled. */
  async untilExact(): Promise<void> {
    const ask = () => this.client.request(`{ # ${randomUUID()}\n${this.fields}\n}`);
    await expect
      .poll(async () => void expect(await ask(), this.fields).toEqual(this.ending ?? this.last), { interval: 100 })
      .toBeUndefined();
  }

  get #isSubscription(): boolean {
    return this.options.form === 'subscription';
  }

  #receive(message: FormattedExecutionResult): void {
    // The manual says what a patch is.
    const patch = message.extensions?.patch as Operation[] | undefined;
    this.messages.push(message);
    if (patch) this.results.push(jsonPatch.applyPatch(this.results.at(-1) ?? {}, patch, true, false).newDocument);
    else if (message.data !== undefined) this.results.push(message);
    else this.ending = String(message.errors?.[0]?.extensions?.code);
  }
}

export const inLab = (fields: string, cluster = 'lab') => `cluster(id: "${cluster}") { ${fields} }`;

/** The ConfigMaps of a namespace, without the one that Kubernetes adds. */
export const mapsIn = (namespace: string, fields = 'totalCount nodes { name labels }', more = '') =>
  `resources(kind: "cm", namespace: "${namespace}", fieldSelector: "metadata.name!=kube-root-ca.crt" ${more}) { ${fields} }`;
