import { Document, type Tags, visit } from 'yaml';
import { plainValue } from './yaml-scalar.ts';

/** What a parser may take for a line break, a byte order mark or a merge, and blanks that a block would lose. */
const NEEDS_ESCAPES = /[\u0085\u2028\u2029\ufeff]|^(\s*|<<)$/;

/** With this tag, the key `<<` is never quoted. */
const withoutMerge = (tags: Tags) => tags.filter((each) => typeof each === 'string' || !each.tag.endsWith(':merge'));

/** YAML with sorted keys, as kubectl prints it. kubectl and `readYaml` read it back as the same value. */
export function writeYaml(value: object): string {
  const document = new Document(value, {
    version: '1.1',
    customTags: withoutMerge,
    sortMapEntries: true,
    aliasDuplicateObjects: false,
  });
  visit(document, {
    Scalar(_, node) {
      const text = node.value;
      // kubectl reads more texts as numbers than YAML 1.1 does, such as `0o17`.
      if (typeof text === 'string' && (plainValue(text) !== text || NEEDS_ESCAPES.test(text)))
        node.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true });
}
