import { z } from 'zod';

// What the runner program and the gateway say to each other. The gateway sends the program with each start, but a
// runner can outlive an upgrade, so a field may be added here and never changed.

export interface RunnerTask {
  phase: 'plan' | 'apply';
  destroy: boolean;
  /** To be written beside the program: the module, its variables, and for an apply the lock file. */
  files: Record<string, string>;
  state?: string;
  /** In base64. */
  plan?: string;
  /** OpenTofu's CLI configuration. */
  config: string;
  /** The environment variables whose values must not reach the log. */
  secretNames: string[];
  /** How long to go on trying while the gateway is out of reach. */
  patienceMs: number;
}

export const processSchema = z.object({
  instance: z.string(),
  host: z.string(),
  pid: z.int().min(1),
  folder: z.string(),
});

const resultSchema = z.object({
  ok: z.boolean(),
  /** Whether OpenTofu was told to stop, by the gateway or by a signal to the runner. */
  interrupted: z.boolean(),
  /** False if OpenTofu was killed, and so could not save its state. */
  exited: z.boolean(),
  plan: z.object({ file: z.string(), text: z.string(), lockFile: z.string().optional() }).optional(),
});

export const reportSchema = z.object({
  instance: z.string(),
  /** How many lines came before these. A report is sent again if its answer is lost. */
  from: z.int().nonnegative(),
  lines: z.array(
    z.object({
      time: z
        .int()
        .min(0)
        .max(2 ** 45),
      step: z.string(),
      text: z.string(),
    }),
  ),
  state: z.string().optional(),
  result: resultSchema.optional(),
});

export type RunnerProcess = z.infer<typeof processSchema>;
export type Result = z.infer<typeof resultSchema>;
export type Report = z.infer<typeof reportSchema>;

export interface ReportAnswer {
  stop: boolean;
}
