import { SingleFlight } from '../../lib/single-flight.ts';
import { Session } from '../access/session.ts';
import type { People } from './people.ts';
import type { Person } from './token.ts';

interface Entry {
  session: Session;
  person: Person;
  /** All about its caller that open streams depend on. */
  state: string;
  verifiedAt: number;
}

/** A token that no socket or operation holds is verified again after this long. */
const KEEP_MS = 60_000;
/** Past this many, those that nothing holds are dropped at the next sweep. */
const MAX_SESSIONS = 20_000;

/** The sessions of people's tokens, each kept up to date with the grants that match it. */
export class PersonSessions {
  readonly #byHash = new Map<string, Entry>();
  readonly #opening = new SingleFlight<Entry>();

  constructor(private readonly people: People) {
    people.onChange(() => {
      for (const [hash, entry] of this.#byHash) this.#update(hash, entry);
    });
  }

  async authenticate(token: string, hash: string): Promise<Session> {
    const entry = this.#byHash.get(hash) ?? (await this.#opening.share(hash, () => this.#open(token, hash)));
    this.#endIfExpired(hash, entry);
    if (entry.session.failure) throw entry.session.failure;
    return entry.session;
  }

  /** Ends the sessions whose tokens have expired. */
  sweep(): void {
    const oldest = this.#byHash.size > MAX_SESSIONS ? Date.now() - 1000 : Date.now() - KEEP_MS;
    for (const [hash, entry] of this.#byHash) {
      this.#endIfExpired(hash, entry);
      if (!entry.session.isConnected && entry.verifiedAt < oldest) this.#byHash.delete(hash);
    }
  }

  /** A notification brings a change at once. This finds one whose notification was lost on a dead connection. */
  async poll(): Promise<void> {
    if (this.#byHash.size > 0) await this.people.refresh();
  }

  async #open(token: string, hash: string): Promise<Entry> {
    const person = await this.people.verify(token);
    const found = this.people.callerFor(person);
    const entry = {
      session: new Session(found.caller, token),
      person,
      state: JSON.stringify(found),
      verifiedAt: Date.now(),
    };
    this.#byHash.set(hash, entry);
    return entry;
  }

  #update(hash: string, entry: Entry): void {
    if (!this.people.isCurrent(entry.person)) {
      this.#end(hash, 'its identity provider has changed: sign in again');
      return;
    }
    const found = this.people.callerFor(entry.person);
    if (JSON.stringify(found) === entry.state) return;
    entry.state = JSON.stringify(found);
    entry.session.change(found.caller);
  }

  #endIfExpired(hash: string, { person }: Entry): void {
    if (person.expiresAt.getTime() <= Date.now()) this.#end(hash, 'it has expired');
  }

  #end(hash: string, reason: string): void {
    this.#byHash.get(hash)?.session.end(`the token is not valid: ${reason}`);
    this.#byHash.delete(hash);
  }
}
