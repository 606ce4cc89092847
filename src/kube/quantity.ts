const QUANTITY = /^([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(?:([KMGTPE])i|([numkMGTPE]))?$/;

/** The number that a Kubernetes quantity such as `5Gi`, `100m` or `1e3` stands for. Undefined for anything else. */
export function parseQuantity(quantity: unknown): number | undefined {
  const [, digits, binary, decimal] = QUANTITY.exec(String(quantity)) ?? [];
  if (digits === undefined) return undefined;
  if (binary) return Number(digits) * 1024 ** ' KMGTPE'.indexOf(binary);
  const power = decimal ? 'num kMGTPE'.indexOf(decimal) - 3 : 0;
  return power < 0 ? Number(digits) / 1000 ** -power : Number(digits) * 1000 ** power;
}
