import { isDeepStrictEqual } from 'node:util';
import { sql } from 'drizzle-orm';
import type { Sql } from '../../db/sql.ts';
import { grants, identityProviders } from '../../db/tables/identity.ts';
import { MultiMap } from '../../kube/cache/indexes.ts';
import { coalesced } from '../../lib/coalesce.ts';
import type { Egress } from '../../lib/dialer.ts';
import { digest } from '../../lib/digest.ts';
import { endsWithin } from '../../lib/wait.ts';
import { authorityOf, type Caller, isReservedName, NO_AUTHORITY } from '../access/caller.ts';
import type { Clusters } from '../clusters/clusters.ts';
import { type Grant, matches } from './grant-match.ts';
import { Issuer, type IssuerTimings } from './issuer.ts';
import type { IdentityProvider } from './providers.ts';
import { claimedIssuer, type Person, unknownIssuer, verifyToken } from './token.ts';

/** A provider with which the explorer offers to sign in. */
export interface SignInOption extends Pick<IdentityProvider, 'name' | 'issuer' | 'audiences'> {
  clientId: string;
  /** Those that the browser sends requests to. */
  origins: string[];
}

/** All who have a token but no grant share one tenant's limits. */
const STRANGERS = 'strangers';
const DISCOVERY_WAIT_MS = 2000;

/** The identity providers and the grants, kept in memory, so that a token is checked without the database. */
export class People {
  /** By issuer. */
  #providers = new Map<string, { provider: IdentityProvider; issuer: Issuer }>();
  /** Each is filed under its user or its group, or else under nothing. */
  #grants = new MultiMap<Grant>();
  #version: string | undefined;
  readonly #listeners: (() => void)[] = [];

  constructor(
    private readonly deps: { sql: Sql; egress: Egress; clusters: Clusters },
    private readonly timings: IssuerTimings,
  ) {}

  /** Calls `listener` whenever `callerFor` or `isCurrent` may give another answer. */
  onChange(listener: () => void): void {
    this.#listeners.push(listener);
    this.deps.clusters.onRefresh(listener);
  }

  async verify(token: string): Promise<Person> {
    const known = this.#providers.get(claimedIssuer(token) ?? '');
    if (!known) throw unknownIssuer();
    const person = await verifyToken(token, known.provider, known.issuer);
    return this.isCurrent(person) ? person : this.verify(token);
  }

  /** Whether the provider still is as it was when the person's token was verified. */
  isCurrent({ provider }: Person): boolean {
    return this.#providers.get(provider.issuer)?.provider === provider;
  }

  /** The caller, and the ids of its clusters whose own RBAC applies. */
  callerFor(person: Person): { caller: Caller; reviewed: string[] } {
    const { provider, name, groups, expiresAt } = person;
    const places = ['', `user ${name}`, ...groups.map((group) => `group ${group}`)];
    const held = places
      .flatMap((place) => [...(this.#grants.get(place) ?? [])])
      .filter((grant) => matches(grant, person));
    // In one order and each once, so that people with equal grants share results.
    const authorities = new Map(held.map(authorityOf).map((authority) => [JSON.stringify(authority), authority]));
    const permissions = {
      ...NO_AUTHORITY,
      grants: [...authorities.keys()].sort().flatMap((key) => authorities.get(key) ?? []),
    };
    const reviewed = this.deps.clusters.reviewedAmong(permissions);
    const subject = { user: `${provider.name}:${name}`, groups: groups.map((group) => `${provider.name}:${group}`) };
    const id = `usr_${digest(`${provider.id} ${name}`, 20)}`;
    const caller = {
      ...permissions,
      id,
      tenantId: held.length > 0 ? id : STRANGERS,
      name: isReservedName(name) ? subject.user : name,
      expiresAt,
      subject: reviewed.length > 0 ? subject : null,
      person: { groups, grantIds: held.map((grant) => grant.id).sort(), subject },
    };
    return { caller, reviewed: reviewed.map((cluster) => cluster.id).sort() };
  }

  /** It does not wait long for an issuer, since the page that offers these must load whatever they do. */
  async signInOptions(): Promise<SignInOption[]> {
    const offered = [...this.#providers.values()].filter(({ provider }) => provider.clientId);
    await endsWithin(
      Promise.all(offered.map(({ issuer }) => issuer.tokenEndpoint ?? issuer.refresh())),
      DISCOVERY_WAIT_MS,
    );
    return offered.map(({ provider: { name, audiences, clientId }, issuer: { url, tokenEndpoint = url } }) => {
      return {
        name,
        issuer: url,
        audiences,
        clientId: clientId ?? '',
        origins: [url, tokenEndpoint].map((each) => new URL(each).origin),
      };
    });
  }

  /** Reads the tables again if they have changed, which is cheap to ask. */
  readonly refresh = coalesced(async () => {
    const db = this.deps.sql;
    const [{ version } = { version: '' }] = await db.execute<{ version: string }>(sql`
      select md5(coalesce(string_agg(id || xmin, '' order by id), '')) as version
      from (select id, xmin::text from ${grants} union all select id, xmin::text from ${identityProviders}) as both_tables`);
    if (version === this.#version) return;
    const [providers, all] = await Promise.all([db.select().from(identityProviders), db.select().from(grants)]);
    this.#providers = new Map(providers.map((provider) => [provider.issuer, this.#entryFor(provider)]));
    this.#grants = new MultiMap();
    for (const grant of all)
      this.#grants.add([grant.user ? `user ${grant.user}` : grant.group ? `group ${grant.group}` : ''], grant);
    this.#version = version;
    for (const listener of this.#listeners) listener();
  });

  /** A provider that has not changed stays the same object, and one whose issuer has not keeps its keys. */
  #entryFor(provider: IdentityProvider) {
    const known = this.#providers.get(provider.issuer);
    if (known && isDeepStrictEqual(known.provider, provider)) return known;
    return { provider, issuer: known?.issuer ?? new Issuer(provider.issuer, this.deps.egress, this.timings) };
  }
}
