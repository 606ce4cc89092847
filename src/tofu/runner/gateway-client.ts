import { existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';

/** Calls the gateway until it answers. Beside the gateway, the file `gateway-url` follows one that has moved. */
export function connect(url: string, token: string, abandon: (reason: string) => never) {
  return async <T>(route: string, body: object, maxMs: number): Promise<T> => {
    for (const giveUpAt = Date.now() + maxMs; ; await sleep(500)) {
      if (!existsSync('.fairlead')) abandon('its folder has been removed');
      const base = existsSync('gateway-url') ? readFileSync('gateway-url', 'utf8') : url;
      let reason: string;
      try {
        const response = await post(`${base}/runner/${route}`, token, body);
        const answer = await text(response);
        if (response.statusCode === 200) return JSON.parse(answer);
        reason = `HTTP ${response.statusCode}`;
        // Whatever else answers at that address, such as a proxy with no gateway behind it, may yet give way.
        if (response.headers['fairlead-refusal'] !== undefined) abandon(`the gateway refused it: ${answer.trim()}`);
      } catch (error) {
        reason = String(error);
      }
      if (Date.now() > giveUpAt) abandon(`it cannot reach the gateway at ${base}: ${reason}`);
    }
  };
}

/** Not `fetch`, which takes twice as long to load as the rest of the runner takes to run. */
function post(url: string, token: string, body: object): Promise<http.IncomingMessage> {
  const headers = { authorization: `Bearer ${token}`, 'content-type': 'application/json' };
  const options = { method: 'POST', headers, signal: AbortSignal.timeout(60_000) };
  const { request } = /^https:/i.test(url) ? https : http;
  return new Promise((resolve, reject) => request(url, options, resolve).on('error', reject).end(JSON.stringify(body)));
}
