import ipaddr from 'ipaddr.js';

type Address = ipaddr.IPv4 | ipaddr.IPv6;

/** The operator can allow a `private` address, but not a `forbidden` one. */
export type AddressClass = 'public' | 'private' | 'forbidden';

/** The clouds' metadata services that are not link-local: AWS's and Google's over IPv6, Azure's and Alibaba's. */
const METADATA = new Set(['fd00:ec2::254', 'fd00:ec2::23', 'fd20:ce::254', '168.63.129.16', '100.100.100.200']);
const FORBIDDEN_RANGES = new Set(['linkLocal', 'multicast', 'broadcast']);

/** All other IPv6 addresses are reserved or local. */
const GLOBAL_IPV6 = ipaddr.IPv6.parseCIDR('2000::/3');
/** The deprecated form `::a.b.c.d`. */
const IPV4_COMPATIBLE = ipaddr.IPv6.parseCIDR('::/96');

export function classify(text: string): AddressClass {
  const address = unwrap(text);
  if (METADATA.has(address.toString()) || FORBIDDEN_RANGES.has(address.range())) return 'forbidden';
  const isGlobal = address instanceof ipaddr.IPv4 || address.match(GLOBAL_IPV6);
  return isGlobal && address.range() === 'unicast' ? 'public' : 'private';
}

export function isRange(text: string): boolean {
  // The library also takes `10/8` and octal, which nobody means.
  return ipaddr.IPv4.isValidCIDRFourPartDecimal(text) || ipaddr.IPv6.isValidCIDR(text);
}

export function inRange(text: string, range: string): boolean {
  const [address, [base, bits]] = [unwrap(text), ipaddr.parseCIDR(range)];
  return address.kind() === base.kind() && address.match(base, bits);
}

/** An IPv6 address that stands for an IPv4 one is judged as that one. */
function unwrap(text: string): Address {
  const address = ipaddr.parse(text.replace(/%.*/, ''));
  if (address instanceof ipaddr.IPv4) return address;
  const isCompatible = address.match(IPV4_COMPATIBLE) && !['loopback', 'unspecified'].includes(address.range());
  const start = isCompatible ? 12 : { ipv4Mapped: 12, rfc6145: 12, rfc6052: 12, '6to4': 2 }[String(address.range())];
  return start === undefined ? address : ipaddr.fromByteArray(address.toByteArray().slice(start, start + 4));
}
