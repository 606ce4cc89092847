import { once } from 'node:events';
import type { AddressInfo } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { writeTextFrame } from '../../src/server/transports/frames.ts';

test('a message in parts arrives whole and in order among those of ws, at every size of header', async () => {
  const texts = [3, 125, 126, 127, 65_535, 65_536, 3_000_000].map((bytes) => `€${'x'.repeat(bytes - 3)}`);
  const server = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  onTestFinished(() => server.close());
  server.on('connection', (ws, { socket }) => {
    for (const text of texts) {
      const bytes = Buffer.from(text);
      writeTextFrame(socket, [bytes.subarray(0, 1), bytes.subarray(1)]);
      ws.send('between');
    }
    ws.close();
  });
  await once(server, 'listening');

  const client = new WebSocket(`ws://127.0.0.1:${(server.address() as AddressInfo).port}`);
  const received: string[] = [];
  client.on('message', (data, isBinary) => received.push(isBinary ? 'binary' : data.toString()));
  await once(client, 'close');
  expect(received).toEqual(texts.flatMap((text) => [text, 'between']));
});
