import { sleep } from '../src/lib/wait.ts';

const TIMEOUT_MS = 300_000;

/** The first truthy value that `look` gives. Unlike vitest's, it works outside a test too. */
export async function waitUntil<T>(look: () => Promise<T | false | undefined>, intervalMs = 20): Promise<T> {
  for (const deadline = Date.now() + TIMEOUT_MS; Date.now() < deadline; await sleep(intervalMs)) {
    const value = await look();
    if (value) return value;
  }
  throw new Error(`this did not come true in time: ${look}`);
}
