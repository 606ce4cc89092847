/** A cluster in which the demo runs. */
export interface DemoCluster {
  /** The sample app's. */
  namespace: string;
  /** The gateway's settings that depend on the cluster. */
  settings: NodeJS.ProcessEnv;
  /** The arguments with which the user's kubectl reaches the namespace. */
  kubectlArgs: string[];
  startSample(): Promise<void>;
}

/** The gateway's name for the cluster, which the examples use. */
export const CLUSTER = 'demo';
