import type { ReactNode } from 'react';
import { Badge } from '../../components/badge.tsx';
import { formatCpu, formatMemory, Time } from '../../components/format.tsx';
import { ObjectLink, stateOf, summaryOf } from '../../components/object.tsx';
import type { ResourceOrderField, SearchRowFragment } from '../../operations.ts';

interface Column {
  field: ResourceOrderField;
  title: string;
  cell(row: SearchRowFragment): ReactNode;
}

const usageOf = (row: SearchRowFragment) => ('usage' in row ? row.usage : null);

export const COLUMNS: Column[] = [
  { field: 'NAME', title: 'Name', cell: (row) => <ObjectLink object={row} /> },
  { field: 'HEALTH', title: 'Health', cell: (row) => <Badge state={stateOf(row)} /> },
  { field: 'STATUS', title: 'Status', cell: (row) => ('status' in row ? row.status : summaryOf(row)) },
  { field: 'NAMESPACE', title: 'Namespace', cell: (row) => row.namespace },
  { field: 'CLUSTER', title: 'Cluster', cell: (row) => row.cluster?.name },
  { field: 'KIND', title: 'Kind', cell: (row) => row.kind },
  { field: 'RESTARTS', title: 'Restarts', cell: (row) => 'restarts' in row && row.restarts },
  { field: 'CPU', title: 'CPU', cell: (row) => formatCpu(usageOf(row)?.cpuMillicores) },
  { field: 'MEMORY', title: 'Memory', cell: (row) => formatMemory(usageOf(row)?.memoryBytes) },
  { field: 'CREATED_AT', title: 'Created', cell: (row) => <Time at={row.createdAt} /> },
];
