import postgres from 'postgres';
import { Failure, reasonOf } from '../lib/errors.ts';

/** A URL, or the folder that holds the private server's socket. */
export type DatabaseAddress = { url: string } | { socketFolder: string };

type Options = postgres.Options<Record<string, never>>;

/** libpq's variables for files, which the driver takes only as parameters of the URL. */
const FILES = { sslrootcert: 'PGSSLROOTCERT', sslcert: 'PGSSLCERT', sslkey: 'PGSSLKEY' };

/** A pool, which connects when it is first used. */
export function connect(address: DatabaseAddress, limits: Options): postgres.Sql {
  const options = {
    ...limits,
    // A query waits for the next attempt to connect, and the driver's own pause grows to 20 s.
    backoff: () => 0.1 + Math.random() / 5,
    connection: { application_name: 'fairlead', ...limits.connection },
    onnotice: () => undefined,
  };
  // Every field is given, so that no PG* variable in the environment can redirect the connection.
  if ('socketFolder' in address)
    return postgres({
      ...options,
      host: address.socketFolder,
      port: 5432,
      user: 'fairlead',
      database: 'postgres',
      ssl: false,
    });
  try {
    return postgres(withDefaults(address.url), options);
  } catch (error) {
    throw new Failure('INVALID_INPUT', `DATABASE_URL: ${reasonOf(error)}`);
  }
}

function withDefaults(url: string): string {
  const [, base = '', query] = /^([^?]*)\??(.*)$/s.exec(url) ?? [];
  const [given, added] = [new URLSearchParams(query), new URLSearchParams()];
  const mode = given.get('sslmode') ?? process.env.PGSSLMODE ?? '';
  // As in libpq, a file's variable does not turn TLS on, but `system` does.
  if (/^(require|verify-)/.test(mode) || (!mode && process.env.PGSSLROOTCERT === 'system')) {
    for (const [name, variable] of Object.entries(FILES))
      if (process.env[variable]) added.set(name, process.env[variable]);
  }
  // Not for one host, which may be a pooler that goes on reporting what its server was before a failover.
  if (base.slice(base.lastIndexOf('@') + 1).includes(',')) added.set('target_session_attrs', 'read-write');
  return `${base}?${new URLSearchParams([...added].filter(([name]) => !given.has(name)))}&${query}`;
}
