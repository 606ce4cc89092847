export type Quote = '"' | "'" | '`';

/** A value as it is written. */
export interface RawValue {
  quote?: Quote;
  /** Within the quotes, with its escapes. */
  body: string;
  /** The rest of its last line: blanks and a comment. */
  after: string;
}

interface WarningRule {
  applies(raw: RawValue): boolean;
  /** The warning. It quotes nothing of the line, which may be secret. */
  message: string;
}

/** Where dotenv (Node), python-dotenv, Docker Compose and `sh` part ways, and slips that all of them let pass. */
const RULES: WarningRule[] = [
  {
    applies: ({ quote, body }) => !quote && body.includes('#'),
    message: "the # is kept in the value, but Node's dotenv starts a comment there; put the value in quotes",
  },
  {
    applies: ({ quote, body, after }) =>
      quote ? after.startsWith('#') : after !== '' && (body === '' || !after.startsWith(' ')),
    message: 'the # starts a comment, but Docker Compose or a shell keeps it in the value; move it to its own line',
  },
  {
    applies: ({ quote, body }) => quote !== "'" && /\$[\w{($@*#?![-]/.test(body),
    message: 'the $ is not expanded, as it may be by Docker Compose or a shell; single quotes say that it is literal',
  },
  {
    applies: ({ quote, body }) => quote === "'" && body.includes('${'),
    message: 'the $ is not expanded, but python-dotenv expands it even in single quotes',
  },
  {
    applies: ({ quote, body }) => quote === '"' && body.includes('\\'),
    message:
      'in double quotes \\n, \\r, \\t, \\", \\\\ and \\$ are read as escapes and other backslashes are kept, which ' +
      'tools disagree on; single quotes keep every one',
  },
  {
    applies: ({ quote, body }) => quote === "'" && /\\(?:[\\']|$)/.test(body),
    message: "backslashes are kept, except before an inner ', but python-dotenv reads \\\\ and \\' as escapes",
  },
  {
    applies: ({ quote, body }) => !quote && body.includes('\\'),
    message: 'the backslash is kept, but a shell reads it as an escape; put the value in single quotes',
  },
  {
    applies: ({ quote }) => quote === '`',
    message: "the backticks are read as quotes, as only Node's dotenv does; use single quotes",
  },
  {
    applies: ({ quote, body }) => (quote ? quote === '"' && body.includes('`') : /["'`;&|<>()]|(?:^|:)~/.test(body)),
    message: 'the value is kept as written, but a shell would act on its punctuation; put it in single quotes',
  },
  {
    applies: ({ body }) => /\n(?:export )?[A-Z_][A-Z0-9_]*=[^=\n]/.test(body),
    message: 'the quoted value takes in a later line that looks like NAME=value: is a closing quote missing?',
  },
  {
    applies: ({ quote, body }) => !quote && /^[‘’“”„«]/.test(body),
    message: 'the typographic quotes are kept in the value; only straight ones are read as quotes',
  },
  {
    applies: ({ body }) => body.includes('\ufffd'),
    message: 'the value holds U+FFFD, the trace of a file that was read in the wrong encoding; save it as UTF-8',
  },
];

export function warningsAbout(key: string, raw: RawValue): string[] {
  const warnings = RULES.filter(({ applies }) => applies(raw)).map(({ message }) => message);
  return /[.-]/.test(key) ? ['a shell cannot set or read a name with a dot or a hyphen', ...warnings] : warnings;
}
