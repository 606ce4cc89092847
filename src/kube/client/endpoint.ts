import type { LookupFunction } from 'node:net';

/** How to reach one API server, whichever kind of kubeconfig it came from. */
export interface Endpoint {
  server: URL;
  proxy?: URL;
  /** Refuses the addresses that may not be dialled. The operator's own kubeconfig has none. */
  lookup?: LookupFunction;
  tls: { ca?: Buffer; servername?: string; rejectUnauthorized: boolean };
  /** The context's namespace: the one to serve when the credentials may not list across namespaces. */
  namespace?: string;
  /** Whether its kubeconfig has `as`. */
  impersonates?: boolean;
  /** Asked again every minute, at their expiry and after a 401, since a file or a plugin gives new answers. */
  credentials(wasRejected: boolean): Promise<ClientCredentials>;
}

export interface ClientCredentials {
  headers: Record<string, string | string[]>;
  cert?: Buffer | string;
  key?: Buffer | string;
  /** When they stop working, in milliseconds since 1970, if that is known. */
  expiresAt?: number;
}
