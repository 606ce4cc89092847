// What V8 takes for an object or list, a string's header, and a member.
const [OBJECT, STRING, MEMBER] = [32, 16, 8];
const TWO_BYTES = /[^\0-\xff]/;

/** About how many bytes of heap a JSON value takes. It stops counting once it is past `limit`. */
export function heapSize(root: unknown, limit = Number.POSITIVE_INFINITY): number {
  let bytes = 0;
  // Not by recursion, which a deeply nested custom resource would overflow.
  const left = [root];
  while (left.length > 0 && bytes <= limit) {
    const value = left.pop();
    bytes += MEMBER;
    if (typeof value === 'string')
      bytes += STRING + value.length * (value.length > 100 && TWO_BYTES.test(value) ? 2 : 1);
    else if (typeof value === 'object' && value !== null) {
      bytes += OBJECT;
      if (Array.isArray(value)) for (const item of value) left.push(item);
      else {
        for (const key in value) {
          bytes += key.length;
          left.push(Reflect.get(value, key));
        }
      }
    }
  }
  return bytes;
}
