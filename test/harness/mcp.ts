import { Client as McpClient } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import { CallToolResultSchema } from '@modelcontextprotocol/sdk/types.js';
import { onTestFinished } from 'vitest';
import type { Client } from './client.ts';

/** The SDK's own client, with the token of `client`. It is closed when the test ends. */
export async function connectMcp({ url, headers }: Client) {
  const sdk = new McpClient({ name: 'test', version: '1' });
  await sdk.connect(new StreamableHTTPClientTransport(new URL('/mcp', url), { requestInit: { headers } }));
  onTestFinished(() => sdk.close());
  return {
    sdk,
    toolNames: async () => (await sdk.listTools()).tools.map(({ name }) => name),
    /** `text` is the first part of the result, `note` the second, and `bytes` the size of both. */
    async call(name: string, input: Record<string, unknown>) {
      const { content, isError = false } = CallToolResultSchema.parse(await sdk.callTool({ name, arguments: input }));
      const [text = '', note] = content.map((part) => (part.type === 'text' ? part.text : part.type));
      return { text, note, isError, bytes: Buffer.byteLength(text + (note ?? '')) };
    },
  };
}
