export type Defer = (stop: () => unknown) => void;

/** Starts parts, each of which defers its stop. They stop in reverse order, once, and also if the start fails. */
export async function startParts<T>(start: (defer: Defer) => Promise<T>): Promise<T & { stop(): Promise<void> }> {
  const stops: (() => unknown)[] = [];
  let stopping: Promise<void> | undefined;
  const unwind = async () => {
    for (const stop of stops.reverse()) await stop();
  };
  const stop = () => {
    stopping ??= unwind();
    return stopping;
  };
  try {
    return { ...(await start((each) => stops.push(each))), stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
