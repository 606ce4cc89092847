import { defineConfig, type TestProjectInlineConfiguration } from 'vitest/config';

type Options = NonNullable<TestProjectInlineConfiguration['test']>;

/** The tests in `test/NAME`. `setup` names the files in `test/setup` that start what they share. */
function suite(name: string, setup: string[], options: Options): TestProjectInlineConfiguration {
  const globalSetup = setup.map((file) => `test/setup/${file}.ts`);
  return { extends: true, test: { name, include: [`test/${name}/**/*.test.ts`], globalSetup, ...options } };
}

/** These limits only end a test that hangs. */
function limits(testSeconds: number, hookSeconds: number, pollSeconds: number, interval: number): Options {
  const poll = { timeout: pollSeconds * 1000, interval };
  return { testTimeout: testSeconds * 1000, hookTimeout: hookSeconds * 1000, expect: { poll } };
}

const GATEWAY = ['build', 'postgres-templates'];

// The servers that the tests start are written in Go, and spend less of the processor when they collect garbage rarely.
process.env.GOGC ??= '400';

export default defineConfig({
  // Vite would load graphql's ES modules for our code while Node loads its CommonJS for the libraries.
  resolve: { alias: [{ find: /^graphql$/, replacement: 'graphql/index.js' }] },
  test: {
    // More than there are cores, since many tests wait for a timer or for another process.
    maxWorkers: 5,
    // A worker keeps its modules from one file to the next: to load the gateway anew takes two seconds each time.
    isolate: false,
    execArgv: ['--max-semi-space-size=64'],
    unstubEnvs: true,
    // A CommonJS module's default export must be what it is under Node.
    deps: { interopDefault: false },
    expect: { requireAssertions: true },
    projects: [
      suite('unit', [], { testTimeout: 60_000 }),
      suite('api', [...GATEWAY, 'control-plane'], limits(120, 180, 30, 25)),
      suite('faults', [...GATEWAY, 'control-plane'], limits(120, 180, 30, 25)),
      suite('load', [...GATEWAY, 'control-plane'], limits(600, 180, 30, 25)),
      suite('cloud', GATEWAY, limits(600, 180, 30, 25)),
      suite('e2e', [...GATEWAY, 'control-plane', 'node'], limits(400, 900, 180, 100)),
      suite('browser', [...GATEWAY, 'control-plane'], limits(400, 900, 180, 100)),
      suite('demo', [], limits(400, 900, 180, 100)),
      suite('ship', [...GATEWAY, 'control-plane'], limits(900, 1800, 120, 100)),
    ],
  },
});
