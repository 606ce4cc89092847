import { z } from 'zod';

const instant = z.iso.datetime({ offset: true });

/** An instant in RFC 3339, within the years 1 to 9999. Undefined for anything else. */
export function parseTime(value: unknown): Date | undefined {
  const date = new Date(instant.safeParse(value).data ?? Number.NaN);
  return date.getUTCFullYear() >= 1 && date.getUTCFullYear() <= 9999 ? date : undefined;
}
