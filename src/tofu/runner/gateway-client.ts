import { existsSync, readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

/** Calls the gateway until it answers. Beside the gateway, the file `gateway-url` follows one that has moved. */
export function connect(url: string, token: string, abandon: (reason: string) => never) {
  return async <T>(route: string, body: object, maxMs: number): Promise<T> => {
    for (const giveUpAt = Date.now() + maxMs; ; await sleep(500)) {
      if (!existsSync('.fairlead')) abandon('its folder has been removed');
      const base = existsSync('gateway-url') ? readFileSync('gateway-url', 'utf8') : url;
      let reason: string;
      try {
        const response = await fetch(`${base}/runner/${route}`, {
          method: 'POST',
          headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
          body: JSON.stringify(body),
          redirect: 'error',
          signal: AbortSignal.timeout(60_000),
        });
        const text = await response.text();
        if (response.ok) return JSON.parse(text);
        reason = `HTTP ${response.status}`;
        // Whatever else answers at that address, such as a proxy with no gateway behind it, may yet give way.
        if (response.headers.has('fairlead-refusal')) abandon(`the gateway refused it: ${text.trim()}`);
      } catch (error) {
        reason = String((error instanceof Error && error.cause) || error);
      }
      if (Date.now() > giveUpAt) abandon(`it cannot reach the gateway at ${base}: ${reason}`);
    }
  };
}
