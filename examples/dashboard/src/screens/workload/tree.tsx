import { Badge } from '../../components/badge.tsx';
import { Card } from '../../components/card.tsx';
import { ObjectLink, stateOf, summaryOf } from '../../components/object.tsx';
import type { DetailFragment, ObjectFragment } from '../../operations.ts';

type Branch = ObjectFragment & { children?: { totalCount: number; nodes: Branch[] } | null };

/** The object and what it owns, such as a Deployment, its ReplicaSets and their pods. */
export function Tree({ object }: { object: DetailFragment }) {
  return (
    <Card title="Tree">
      <ul className="tree">
        <Item branch={object} />
      </ul>
    </Card>
  );
}

function Item({ branch }: { branch: Branch }) {
  const { nodes = [], totalCount = 0 } = branch.children ?? {};
  return (
    <li>
      <div>
        <ObjectLink object={branch} />
        <small>{[branch.kind, summaryOf(branch)].filter(Boolean).join(' · ')}</small>
        <Badge state={stateOf(branch)} />
      </div>
      {nodes.length > 0 && (
        <ul>
          {nodes.map((child) => (
            <Item key={child.id} branch={child} />
          ))}
          {totalCount > nodes.length && <li>and {totalCount - nodes.length} more</li>}
        </ul>
      )}
    </li>
  );
}
