const QUANTITY = /^([-+]?)(\d*)(?:\.(\d*))?(?:([KMGTPE])i|([numkMGTPE])|[eE]([-+]?\d+))?$/;
const MAX_INT64 = 2n ** 63n - 1n;
/** Far past any amount, and short enough that a number with this many digits is cheap. */
const MAX_DIGITS = 1000;

export const NANOS_PER_UNIT = 1_000_000_000n;

/**
 * A Kubernetes quantity such as `5Gi`, `100m` or `1e3`, in billionths. As in Kubernetes, anything finer is rounded away
 * from zero, and a binary quantity is capped at the largest int64. Undefined for anything that is no quantity.
 */
export function parseQuantity(quantity: unknown): bigint | undefined {
  const text = typeof quantity === 'string' || typeof quantity === 'number' ? String(quantity).trim() : '';
  const [, sign, whole = '', fraction = '', binary, decimal, exponent = 0] = QUANTITY.exec(text) ?? [];
  const power = decimal ? 3 * ('num kMGTPE'.indexOf(decimal) - 3) : Number(exponent);
  if (whole + fraction === '' || text.length > MAX_DIGITS || Math.abs(power) > MAX_DIGITS) return undefined;

  const digits = BigInt(whole + fraction) << BigInt(binary ? 10 * ' KMGTPE'.indexOf(binary) : 0);
  const shift = 9 + power - fraction.length;
  const scale = 10n ** BigInt(Math.abs(shift));
  const nanos = shift >= 0 ? digits * scale : (digits + scale - 1n) / scale;
  const capped = binary && nanos > MAX_INT64 * NANOS_PER_UNIT ? MAX_INT64 * NANOS_PER_UNIT : nanos;
  return sign === '-' ? -capped : capped;
}
