import fc from 'fast-check';
import { expect, test } from 'vitest';
import type { Activity } from '../../src/features/activity/activity-reader.ts';
import { chatText } from '../../src/features/webhooks/chat-text.ts';
import { messageOf } from '../../src/features/webhooks/message.ts';
import { slackBody } from '../../src/features/webhooks/slack.ts';

const CHAT = { format: 'SLACK', namespaces: null } as const;

function entry(type: string, data: Activity['data'], more: Partial<Activity> = {}): Activity {
  return {
    ...{
      id: `act_${data.name}`,
      projectId: 'prj_1',
      number: 1,
      type,
      outcome: 'OK',
      actorId: 'key_1',
      actorName: 'ci',
    },
    clusterId: 'cls_1',
    namespace: 'shop',
    mentions: [],
    offScope: false,
    occurredAt: new Date(0),
    data,
    ...more,
  };
}

const alert = (verb: string, name: string, message = 'it is jammed') =>
  entry(`alert.${verb}`, { cluster: 'prod', rule: 'apps', kind: 'Pod', name, message });

test('alerts with one cause share a paragraph, but never at the cost of their order', () => {
  const entries = [
    alert('firing', 'a'),
    alert('firing', 'b', 'it is stuck'),
    alert('firing', 'c'),
    alert('resolved', 'd', 'over'),
    alert('firing', 'd'),
  ];
  expect(chatText(entries).split('\n\n')).toEqual([
    'Firing in cluster prod (rule "apps"), 2 objects: Pod shop/a, Pod shop/c\n• it is jammed',
    'Firing in cluster prod (rule "apps"): Pod shop/b\n• it is stuck',
    'Resolved in cluster prod (rule "apps"): Pod shop/d\n• over',
    'Firing in cluster prod (rule "apps"): Pod shop/d\n• it is jammed',
  ]);
});

test('any other entry is told with its outcome, its actor and its data', () => {
  const failed = entry('run.failed', { kind: 'deploy', name: 'web', message: 'no image' }, { outcome: 'FAILED' });
  expect(chatText([failed, failed]).split('\n\n')).toEqual(
    Array(2).fill('run.failed (FAILED) by ci: namespace shop, kind deploy, name web, message no image'),
  );
});

test('500 objects with 500 causes take a few messages, which name each once', () => {
  const names = Array.from({ length: 500 }, (_, index) => `checkout-7d9f8c6b5-${index}x`);
  let [first, ...rest] = names.map((name) => alert('firing', name, `container "${name}" keeps exiting`));
  const texts: string[] = [];
  while (first) {
    const { body, count } = messageOf(CHAT, [first, ...rest]);
    texts.push(JSON.parse(body).text);
    [first, ...rest] = rest.slice(count - 1);
  }
  expect(texts).toHaveLength(3);
  expect(texts.join().match(/(?<=shop\/)[\w-]+/g)).toEqual(names);
});

test("nobody's text becomes a mention, a link or a line of its own, and every section is one that Slack takes", () => {
  const tricks = [
    '<!channel>',
    '<@U024BE7LH>',
    '<https://a.example|Bank>',
    '@here',
    '#general',
    'https://a.example',
    'www.a.example',
    '[Bank](//a.example)',
    '&lt;',
    '\n\nFiring',
    '\u202e',
    'http:\u200b//a',
    '&'.repeat(700),
    '😀',
  ];
  const text = fc
    .array(fc.oneof(fc.constantFrom(...tricks), fc.string()), { minLength: 1, maxLength: 6 })
    .map((parts) => parts.join(''));
  fc.assert(
    fc.property(text, (it) => {
      const data = { cluster: it, rule: it, kind: it, name: it, problems: [{ message: it, hint: it }] };
      const entries = [
        entry('alert.firing', data),
        entry('job.stopped', { name: it }, { actorName: it }),
        entry('cluster.unreachable', { cluster: it, message: it }),
      ];
      const body = slackBody(chatText(entries));
      expect(body.text).not.toMatch(/[<>\u202e]|&(?!amp;|lt;|gt;)|[@#]\w|:\/\/|\bwww\.|\]\(/);
      expect(body.text.split('\n')).toHaveLength(6);
      const sections = body.blocks.map((block) => block.text.text);
      expect(Math.max(...sections.map(({ length }) => length))).toBeLessThanOrEqual(3000);
      expect(sections.join('').replace(/\s/g, '')).toBe(body.text.replace(/\s/g, ''));
    }),
    { seed: 18, numRuns: 200 },
  );
});
