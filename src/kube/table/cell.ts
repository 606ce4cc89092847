import { parseTime } from '../../lib/time.ts';

const [MINUTE, HOUR, DAY, YEAR] = [60, 3600, 86_400, 365 * 86_400];
const UNITS = { s: 1, m: MINUTE, h: HOUR, d: DAY, y: YEAR };
/** The units of an age that is below a number of seconds. */
const AGES: [below: number, unit: keyof typeof UNITS, finer?: keyof typeof UNITS][] = [
  [2 * MINUTE, 's'],
  [10 * MINUTE, 'm', 's'],
  [3 * HOUR, 'm'],
  [8 * HOUR, 'h', 'm'],
  [2 * DAY, 'h'],
  [8 * DAY, 'd', 'h'],
  [2 * YEAR, 'd'],
  [8 * YEAR, 'y', 'd'],
];

/** A value as the API server puts it into a column of this type. Null if it is missing or of another type. */
export function cellValue(type: string, value: unknown, now: number): string | number | boolean | null {
  if (type === 'string' && value !== undefined) return printed(value);
  if (type === 'integer' && typeof value === 'number') return Math.trunc(value) || 0;
  if (type === 'number' && typeof value === 'number') return value;
  if (type === 'boolean' && typeof value === 'boolean') return value;
  return type === 'date' && typeof value === 'string' ? ageOf(value, now) : null;
}

function ageOf(text: string, now: number): string {
  if (['', 'null', '0001-01-01T00:00:00Z'].includes(text)) return '<unknown>';
  const seconds = Math.trunc((now - (parseTime(text)?.getTime() ?? Number.NaN)) / 1000);
  if (!(seconds >= -1)) return '<invalid>';
  const [, unit = 'y', finer] = AGES.find(([below]) => seconds < below) ?? [];
  const rest = finer ? Math.floor((seconds % UNITS[unit]) / UNITS[finer]) : 0;
  return `${Math.floor(Math.max(seconds, 0) / UNITS[unit])}${unit}${rest > 0 ? `${rest}${finer}` : ''}`;
}

/** As Go prints it: a map or a list as JSON that is safe inside HTML, and a very large or small fraction with an exponent. */
function printed(value: unknown): string {
  if (value === null) return '<no value>';
  if (typeof value === 'object') {
    const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
    return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escaped);
  }
  const isExtreme =
    typeof value === 'number' && !Number.isInteger(value) && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e6);
  return isExtreme
    ? value.toExponential().replace(/e([-+])(\d)$/, (_, sign, digit) => `e${sign}0${digit}`)
    : String(value);
}
