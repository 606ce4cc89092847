/** Stands for a Secret's value wherever one is shown. */
export const MASK = '***';
/** Stands for a Secret's new value in a diff. */
export const CHANGED_MASK = `${MASK} (changed)`;

/** Where a Secret has what is masked. */
export const SECRET_MAPS = [['data'], ['metadata', 'annotations']];

/** Where a Secret that a caller sends may have masks. */
export const MASKABLE_MAPS = [...SECRET_MAPS, ['stringData']];

/** The mask that a value is, if any. A form may encode what it was shown, so a mask in base64 counts too. */
export function maskIn(value: unknown): string | undefined {
  return [MASK, CHANGED_MASK].find((mask) => value === mask || value === btoa(mask));
}
