/** Well under the 40,000 characters at which Slack cuts a message, and still few messages for hundreds of names. */
export const MAX_TEXT_LENGTH = 10_000;
/** Escaping makes a text up to five times as long, and a word must fit in a section. */
const MAX_VALUE_LENGTH = 590;
/** Up to the 3,000 characters that a section takes, ending with a line or else with a word. */
const SECTION = /\S.{0,2999}(?=\n|$)|\S.{0,2999}(?=\s)|\S{1,3000}/gs;
const ZERO_WIDTH_SPACE = '\u200b';

/**
 * Somebody's text as part of one line of a message. Slack writes a mention or a link between `<` and `>`, which are
 * escaped. It and the chats that take its format also find some by themselves, and an unseen space keeps them from that.
 */
export function plain(value: unknown): string {
  const characters = [
    ...String(value)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .replace(/\p{Cf}/gu, ''),
  ];
  return (characters.length > MAX_VALUE_LENGTH ? [...characters.slice(0, MAX_VALUE_LENGTH), '…'] : characters)
    .join('')
    .replace(/@|#(?=\w)|:(?=\/\/)|\](?=[(:])|\bwww(?=\.)|\bmailto(?=:)/gi, `$&${ZERO_WIDTH_SPACE}`)
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
}

/**
 * The body for an incoming webhook. Slack shows the blocks, in whose `plain_text` it parses nothing, and puts `text` in
 * notifications. A chat that knows no blocks shows `text`.
 */
export function slackBody(text: string) {
  const blocks = (text.match(SECTION) ?? []).map((part) => ({
    type: 'section',
    text: { type: 'plain_text', text: part, emoji: false },
  }));
  return { text, blocks, mrkdwn: false, unfurl_links: false, unfurl_media: false };
}
