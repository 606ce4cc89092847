import fc from 'fast-check';
import { expect, test } from 'vitest';
import { classify, inRange, isRange } from '../../src/lib/addresses.ts';
import { Egress } from '../../src/lib/dialer.ts';

// Nothing here opens a connection.

test.each([
  ['public', '8.8.8.8 172.32.0.1 100.128.0.1 2606:4700::1111 ::ffff:8.8.8.8'],
  ['private', '127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 100.64.0.1 198.18.0.1 240.0.0.1'],
  ['private', '::1 :: fc00::1 fd12::1 fec0::1 ::ffff:127.0.0.1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1'],
  ['private', '::7f00:1 ::a00:1 ::1:0:0:1 4000::1'],
  ['forbidden', '::a9fe:a9fe'],
  ['forbidden', '169.254.169.254 169.254.0.1 fe80::1 fe80::1%eth0 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe'],
  ['forbidden', 'fd00:ec2::254 FD00:0EC2:0::254 168.63.129.16 100.100.100.200 224.0.0.1 ff02::1 255.255.255.255'],
])('these are %s: %s', (kind, addresses) => {
  expect(addresses.split(' ').filter((address) => classify(address) !== kind)).toEqual([]);
});

test('an IPv4 address is judged the same inside an IPv6 one', () => {
  const property = fc.property(fc.ipV4(), fc.constantFrom('::ffff:', '64:ff9b::'), (address, prefix) => {
    expect(classify(prefix + address)).toBe(classify(address));
    expect(inRange(prefix + address, '10.0.0.0/8')).toBe(address.startsWith('10.'));
  });
  fc.assert(property, { seed: 7, numRuns: 500 });
});

test('a range is a whole CIDR', () => {
  expect(['10.0.0.0/8', '::1/128', '10/8', '10.0.0.1', '10.0.0.0/33', 'lan'].map(isRange)).toEqual([
    true,
    true,
    false,
    false,
    false,
    false,
  ]);
});

test('no setting and no token opens a link-local address, however its URL is written', () => {
  const egress = new Egress(['0.0.0.0/0', '169.254.0.0/16', '::/0']);
  for (const host of ['169.254.169.254', '0xa9fea9fe', '2852039166', '[::ffff:a9fe:a9fe]', '[fe80::1]']) {
    for (const trusted of [true, false])
      expect(() => egress.dialer(trusted).check(new URL(`http://${host}`))).toThrow('never');
  }
});
