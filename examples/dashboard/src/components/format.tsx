const DATE = new Intl.DateTimeFormat(undefined, {
  month: 'short',
  day: 'numeric',
  hour: '2-digit',
  minute: '2-digit',
  hourCycle: 'h23',
});
const MIB = 2 ** 20;
const NONE = '–';

export function Time({ at }: { at: string }) {
  return (
    <time dateTime={at} title={at}>
      {DATE.format(new Date(at))}
    </time>
  );
}

export const formatCount = (count: number) => count.toLocaleString('en');

export function formatCpu(millicores: number | null | undefined): string {
  return typeof millicores === 'number' ? `${Math.round(millicores)}m` : NONE;
}

export function formatMemory(bytes: number | null | undefined): string {
  if (typeof bytes !== 'number') return NONE;
  if (bytes < MIB) return `${Math.round(bytes / 1024)} KiB`;
  return bytes < 1024 * MIB ? `${Math.round(bytes / MIB)} MiB` : `${(bytes / 1024 / MIB).toFixed(1)} GiB`;
}
