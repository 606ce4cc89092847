import { useState } from 'react';
import { type CombinedError, useMutation } from 'urql';
import { Diff } from '../../components/diff.tsx';
import { Empty, Failure, Notice, Notices } from '../../components/notice.tsx';
import { ApplyDocument, type ApplyMutation } from '../../operations.ts';

interface Draft {
  /** The YAML that the edit began with. */
  base: string;
  text: string;
  /** The answer to a dry run of `text`. Only a draft that has one can be saved. */
  review?: ApplyMutation['resourceApply'];
  error?: CombinedError;
}

/** Shows the live YAML until it is edited. The draft keeps its resourceVersion, so it cannot overwrite a later change. */
export function Editor({ cluster, yaml, mayEdit }: { cluster: string; yaml: string; mayEdit: boolean }) {
  const [draft, setDraft] = useState<Draft>();
  const [{ fetching }, apply] = useMutation(ApplyDocument);

  async function submit({ base, text, review }: Draft): Promise<void> {
    const { data, error } = await apply({ input: { cluster, manifest: text, dryRun: !review } });
    setDraft(review && !error ? undefined : { base, text, error, review: data?.resourceApply });
  }

  const review = draft?.review;
  return (
    <>
      {mayEdit && (
        <div className="toolbar">
          <button
            type="button"
            className="primary"
            disabled={!draft || fetching}
            onClick={() => draft && submit(draft)}
          >
            {review ? 'Save' : 'Review changes'}
          </button>
          {review && (
            <button type="button" onClick={() => setDraft({ ...draft, review: undefined })}>
              Keep editing
            </button>
          )}
          <button type="button" disabled={!draft || fetching} onClick={() => setDraft(undefined)}>
            Discard
          </button>
        </div>
      )}
      <Notice tone="warning">
        {draft &&
          !fetching &&
          draft.base !== yaml &&
          'This object has changed since you began. Copy your edit, and discard it to load the new version.'}
      </Notice>
      <Failure error={draft?.error} />
      <Notices tone="warning" messages={review?.warnings} />
      {review && (review.diff ? <Diff text={review.diff} /> : <Empty>This changes nothing.</Empty>)}
      <textarea
        aria-label="Manifest"
        hidden={Boolean(review)}
        readOnly={!mayEdit || fetching}
        spellCheck={false}
        value={draft?.text ?? yaml}
        onChange={({ target }) => setDraft({ base: draft?.base ?? yaml, text: target.value })}
      />
    </>
  );
}
