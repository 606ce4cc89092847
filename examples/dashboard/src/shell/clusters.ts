import { createContext } from 'react';
import type { ClusterFragment } from '../operations.ts';

/** The clusters that the present screen shows. While one is out of reach, the screen is stale. */
export const ShownClusters = createContext<ClusterFragment[]>([]);

/** Where a screen looks: a cluster's id, and one of its namespaces or all. */
export interface ClusterNamespace {
  cluster: string;
  namespace?: string | null;
}
