export type Meaning = 'fault' | 'pause' | 'work' | 'success';

/** The words that operators put in their phases, reasons and condition types. An earlier meaning wins. */
const MEANINGS: [Meaning, RegExp][] = [
  [
    'fault',
    /\b(fail(ed|ures?|ing)?|err(ors?|ored)?|degraded|in ?valid|stalled|aborted|un ?healthy|un ?reachable|denied|rejected|crash(ed)?|terminal|timeout|timed out|exceeded|red)\b/,
  ],
  ['pause', /\b(paused|suspended|stopped|hibernat(ed|ing|ion))\b/],
  ['work', /\b(in ?progress|(?!running|missing|nothing|warning|serving|binding|existing)[a-z]{3,}ing)\b/],
  [
    'success',
    /^(?!.*\b(not?|non|un|in(?= active)|partially)\b).*\b(running|ready|healthy|succeeded|success(ful)?|completed?|available|active|bound|deployed|installed|provisioned|established|synced|synchronized|applied|reconciled|accepted|valid|green)\b/,
  ],
];

/** Longer text is a message, whose words may be about anything. */
const MAX_LENGTH = 100;

/** What a name such as `ReconcileError`, `IN_PROGRESS` or `Cluster in healthy state` says, if it says anything. */
export function meaningOf(name = ''): Meaning | undefined {
  const words = name
    .slice(0, MAX_LENGTH)
    .replace(/([a-z\d])([A-Z])|([A-Z])([A-Z][a-z])/g, '$1$3 $2$4')
    .replace(/[_-]/g, ' ')
    .toLowerCase()
    .replace(/\b(no|not|without) (errors?|failures?|failed|degraded|paused)\b/g, '');
  return MEANINGS.find(([, pattern]) => pattern.test(words))?.[0];
}
