import { createServer, type IncomingHttpHeaders, type ServerResponse } from 'node:http';
import { text } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import { listenOnLoopback } from '../../lab/ports.ts';

type Answer = (response: ServerResponse) => unknown;

/** For one test. */
export async function startReceiver(answer?: Answer) {
  const receiver = await listenForWebhooks(answer);
  onTestFinished(receiver.stop);
  return receiver;
}

/** A loopback server that records what it is sent. `answer` may leave a response open. */
export async function listenForWebhooks(answer: Answer = (response) => response.end()) {
  const received: { headers: IncomingHttpHeaders; body: string }[] = [];
  const server = createServer(async (request, response) => {
    received.push({ headers: request.headers, body: await text(request) });
    answer(response);
  });
  const port = await listenOnLoopback(server);
  return { port, url: `http://127.0.0.1:${port}/hook`, received, stop: () => server.close().closeAllConnections() };
}
