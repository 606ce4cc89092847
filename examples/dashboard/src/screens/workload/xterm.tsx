import { FitAddon } from '@xterm/addon-fit';
import { Terminal } from '@xterm/xterm';
import '@xterm/xterm/css/xterm.css';
import { useCallback } from 'react';
import { socketUrl } from '../../gateway/connection.ts';

/** `path` is what `terminalOpen` gave. Its ticket works once. */
export function Xterm({ path }: { path: string }) {
  const mount = useCallback((element: HTMLDivElement) => attach(element, path), [path]);
  return (
    <div className="shell">
      <div ref={mount} />
    </div>
  );
}

function attach(element: HTMLElement, path: string): () => void {
  const terminal = new Terminal({ fontSize: 13, fontFamily: 'ui-monospace, Menlo, Consolas, monospace' });
  const fit = new FitAddon();
  terminal.loadAddon(fit);
  terminal.open(element);
  // A shell needs Tab, so Shift+Tab is left to the browser as the keyboard's way out.
  terminal.attachCustomKeyEventHandler(({ key, shiftKey }) => !(key === 'Tab' && shiftKey));
  // A hidden tab has no size to fit.
  const resizes = new ResizeObserver(() => element.clientWidth > 0 && fit.fit());
  resizes.observe(element);

  const socket = new WebSocket(socketUrl(path));
  const send = (frame: string | BufferSource) => socket.readyState === WebSocket.OPEN && socket.send(frame);
  const sendSize = () => send(JSON.stringify({ cols: terminal.cols, rows: terminal.rows }));
  let end = 'the connection was lost';
  socket.binaryType = 'arraybuffer';
  socket.onopen = () => {
    sendSize();
    terminal.focus();
  };
  socket.onmessage = ({ data }) => {
    if (typeof data !== 'string') return terminal.write(new Uint8Array(data));
    const { exitCode, error } = JSON.parse(data);
    end = error?.message ?? `exit code ${exitCode}`;
  };
  socket.onclose = () => terminal.writeln(`\r\n[${end}]`);
  terminal.onResize(sendSize);
  terminal.onData((keys) => send(new TextEncoder().encode(keys)));

  return () => {
    socket.onclose = null;
    socket.close();
    resizes.disconnect();
    terminal.dispose();
  };
}
