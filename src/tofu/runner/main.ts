import { type ChildProcess, spawn } from 'node:child_process';
import fs from 'node:fs';
import { hostname } from 'node:os';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Report, ReportAnswer, Result, RunnerTask } from '../protocol.ts';
import { connect } from './gateway-client.ts';

/**
 * The runner, a script that needs only `node` and `tofu` and works in its current folder.
 *
 * It fetches its task, runs OpenTofu, and reports the output, the state and the result as they come. OpenTofu keeps its
 * state in a local file and never waits for the gateway, so an outage of any length only delays the reports.
 */
async function run(): Promise<void> {
  const { FAIRLEAD_URL: url = '', FAIRLEAD_TOKEN: token = '', FAIRLEAD_REACH_MS: reachMs, ...env } = process.env;
  const [STATE, LOCK_FILE, HEARTBEAT_MS] = ['terraform.tfstate', '.terraform.lock.hcl', 1000];
  const instance = crypto.randomUUID();
  const lines: Report['lines'] = [];
  let tofu: ChildProcess | undefined;
  let [interrupted, exited] = [false, true];

  function abandon(reason: string): never {
    fs.writeSync(2, `The runner gave up, because ${reason}\n`);
    // It has a process group to itself, which holds OpenTofu and its providers.
    if (tofu) process.kill(0, 'SIGKILL');
    process.exit(1);
  }

  /** Once only: at a second interrupt OpenTofu exits without saving. */
  function interrupt(): void {
    if (!interrupted) tofu?.kill('SIGINT');
    interrupted = true;
  }

  process.on('SIGINT', interrupt).on('SIGTERM', interrupt);
  process.umask(0o077);
  fs.writeFileSync('.fairlead', '');
  const call = connect(url, token, abandon);
  const folder = process.cwd();
  const self = { instance, host: hostname(), pid: process.pid, folder };
  const task = await call<RunnerTask>('order', self, Number(reachMs));
  for (const [name, text] of Object.entries(task.files)) fs.writeFileSync(name, text);
  fs.writeFileSync('tofurc', task.config);
  if (task.state) fs.writeFileSync(STATE, task.state);
  if (task.plan) fs.writeFileSync('plan', task.plan, 'base64');

  // No real secret is this short, and masking such a value would garble the output.
  const secrets = task.secretNames.map((name) => env[name] ?? '').filter(({ length }) => length >= 12);
  const masked = (text: string) => secrets.reduce((rest, secret) => rest.replaceAll(secret, '***'), text);

  /** Its output goes to the log, or its standard output to `printed`. Says whether it succeeded. */
  function exec(step: string, args: string[], printed?: string[]): Promise<boolean> {
    if (interrupted) return Promise.resolve(false);
    const say = (text: string) => lines.push({ time: Date.now(), step, text: masked(text) });
    const settings = { HOME: folder, TF_CLI_CONFIG_FILE: `${folder}/tofurc`, TF_IN_AUTOMATION: '1', TF_INPUT: '0' };
    const child = spawn('tofu', args, { env: { ...env, ...settings }, stdio: ['ignore', 'pipe', 'pipe'] });
    tofu = child;
    createInterface(child.stdout).on('line', (text) => (printed ? printed.push(masked(text)) : say(text)));
    createInterface(child.stderr).on('line', say);
    return new Promise((resolve) => {
      child.on('error', ({ message }) => say(`Error: the runner could not start tofu: ${message}`));
      child.on('close', (code, signal) => {
        exited &&= signal === null;
        resolve(code === 0);
      });
    });
  }

  async function work(): Promise<Pick<Result, 'ok' | 'plan'>> {
    if (!(await exec('init', ['init', '-json']))) return { ok: false };
    if (task.phase === 'apply') return { ok: await exec('apply', ['apply', '-json', 'plan']) };
    const text: string[] = [];
    const planned = await exec('plan', ['plan', '-json', '-out=plan', `-destroy=${task.destroy}`]);
    if (!planned || !(await exec('plan', ['show', '-no-color', 'plan'], text))) return { ok: false };
    const lockFile = fs.existsSync(LOCK_FILE) ? fs.readFileSync(LOCK_FILE, 'utf8') : undefined;
    return { ok: true, plan: { file: fs.readFileSync('plan', 'base64'), text: text.join('\n').trim(), lockFile } };
  }

  let result: Result | undefined;
  void work().then((outcome) => {
    result = { ...outcome, interrupted, exited };
  });
  for (let [from, stateSent, sentAt] = [0, task.state ?? '', 0]; ; await sleep(50)) {
    const ending = result;
    if (!ending && lines.length === 0 && Date.now() < sentAt + HEARTBEAT_MS) continue;
    const state = task.phase === 'apply' && fs.existsSync(STATE) ? fs.readFileSync(STATE, 'utf8') : stateSent;
    const report = { instance, from, lines: lines.splice(0), state: state === stateSent ? undefined : state };
    const { stop } = await call<ReportAnswer>(
      'report',
      { ...report, result: ending } satisfies Report,
      task.patienceMs,
    );
    if (ending) process.exit(0);
    if (stop) interrupt();
    [from, stateSent, sentAt] = [from + report.lines.length, state, Date.now()];
  }
}

void run();
