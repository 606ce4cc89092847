import { once } from 'node:events';
import { request } from 'node:http';
import { createInterface } from 'node:readline';
import { WebSocket } from 'ws';
import type { Client, StreamTransport, Variables } from './client.ts';
import { Stream } from './stream.ts';

/** A subscription whose connection a test can stop reading or drop, which no client library allows. */
export interface Wire<Batch> {
  stream: Stream<Batch>;
  pause(): void;
  resume(): void;
  /** Destroys the connection without a word. */
  drop(): void;
  /** Heartbeats so far. */
  readonly beats: number;
}

/** Resolves as soon as the operation has been sent. */
export function openWire<Batch>(client: Client, query: string, variables: Variables, transport: StreamTransport) {
  return (transport === 'ws' ? overWebSocket<Batch> : overSse<Batch>)(client, { query, variables });
}

async function overWebSocket<Batch>({ url, headers }: Client, payload: object): Promise<Wire<Batch>> {
  // Compressed padding would not fill the buffers.
  const ws = new WebSocket(url.replace('http', 'ws'), 'graphql-transport-ws', { perMessageDeflate: false });
  const stream = new Stream<Batch>();
  const wire = { stream, beats: 0, pause: () => ws.pause(), resume: () => ws.resume(), drop: () => ws.terminate() };
  await once(ws, 'open');
  ws.send(JSON.stringify({ type: 'connection_init', payload: headers }));
  await once(ws, 'message');
  ws.on('message', (data) => {
    const message = JSON.parse(data.toString());
    if (message.type === 'next') stream.receive(message.payload);
    else stream.end(message.payload);
  });
  ws.on('ping', () => wire.beats++).on('close', () => stream.end());
  await new Promise((sent) => ws.send(JSON.stringify({ id: '1', type: 'subscribe', payload }), sent));
  return wire;
}

async function overSse<Batch>({ url, headers }: Client, payload: object): Promise<Wire<Batch>> {
  const outgoing = request(url, {
    method: 'POST',
    agent: false,
    headers: { ...headers, accept: 'text/event-stream', 'content-type': 'application/json' },
  });
  const stream = new Stream<Batch>();
  const wire = { stream, beats: 0, pause: () => {}, resume: () => {}, drop: () => void outgoing.destroy() };
  outgoing.on('error', () => stream.end()).on('close', () => stream.end());
  outgoing.on('response', (response) => {
    const lines = createInterface(response).on('error', () => stream.end());
    lines.on('line', (line) => {
      if (line === ':') wire.beats++;
      if (line.startsWith('data: ')) stream.receive(JSON.parse(line.slice('data: '.length)));
    });
    Object.assign(wire, { pause: () => lines.pause(), resume: () => lines.resume() });
  });
  await new Promise<void>((sent) => outgoing.end(JSON.stringify(payload), sent));
  return wire;
}
