// Runs in jest's main process. Jest reads its own arguments and config, and only the result is adjusted.
const { adapt } = require("./modules.cjs");
const { request } = require("./request.cjs");
const run = require("./run.cjs");
const stopping = require("./stopping.cjs");
const usage = require("./usage.cjs");

const REPORTER = [require.resolve("./jest-reporter.cjs"), {}];
const NO_TEST_RUN = ["listTests", "showConfig", "clearCache", "collectTests"];

/** What the sequencer and the reporter, which jest loads by path, need to know of this run. */
const state = { isAttached: false, usersSequencer: null, isComplete: false };

async function runCLI(core, folder, argv, projects) {
  const jest = { name: "jest", version: core.getVersion(), oldest: 29, newest: 30 };
  if (state.isAttached || NO_TEST_RUN.some((flag) => argv[flag]) || !run.attach(folder, jest)) {
    return core.runCLI(argv, projects);
  }
  state.isAttached = true;
  require("./jest-file.cjs").install();
  adaptWorkers();
  // Jest exits by itself after --bail, and when it finds no test.
  process.on("exit", () => state.isComplete && run.emitEnded());
  try {
    const outcome = await core.runCLI(argv, projects);
    run.end();
    return outcome;
  } catch (error) {
    run.emitCrash("jest", error);
    throw error;
  }
}

async function readConfigs(jestConfig, args) {
  if (!state.isAttached) return jestConfig.readConfigs(...args);
  const read = await run.withEveryCore(() => jestConfig.readConfigs(...args));
  const { globalConfig, configs } = read;
  if (stopping.isAsked()) run.end();
  state.usersSequencer = globalConfig.testSequencer;
  for (const config of [globalConfig, ...configs]) usage.noteStartup(pathsOutsideTests(config));
  const adjusted = {
    ...globalConfig,
    watch: false,
    watchAll: false,
    testSequencer: require.resolve("./jest-sequencer.cjs"),
    reporters: [...(globalConfig.reporters ?? [["default", {}]]), REPORTER],
  };
  if (!request.asWritten) Object.assign(adjusted, withoutSideEffects(globalConfig, configs));
  if (request.repeatable) adjusted.seed = 1;
  return { ...read, globalConfig: Object.freeze(adjusted) };
}

/** Returns the modules that jest loads for itself, where no test's coverage sees them. */
function pathsOutsideTests(config) {
  const { globalSetup, globalTeardown, testEnvironment, resolver, snapshotResolver, transform = [] } = config;
  return [globalSetup, globalTeardown, testEnvironment, resolver, snapshotResolver, ...transform.flat()];
}

function withoutSideEffects(globalConfig, configs) {
  // Under jest-circus a new snapshot passes as it does for the user, and jest-file.cjs keeps it from being saved.
  const canHoldBack = configs.every(({ testRunner }) => testRunner.includes("jest-circus"));
  const acceptsNewSnapshots = canHoldBack && globalConfig.updateSnapshot !== "none";
  return {
    bail: 0,
    collectCoverage: false,
    json: false,
    notify: false,
    onlyFailures: false,
    passWithNoTests: true,
    randomize: false,
    reporters: [REPORTER],
    testResultsProcessor: undefined,
    updateSnapshot: acceptsNewSnapshots ? "new" : "none",
  };
}

/** Makes jest's test workers start in jest-worker.cjs. */
function adaptWorkers() {
  adapt("jest-worker", ({ Worker }) => ({
    Worker: class extends Worker {
      constructor(script, options) {
        if (!/jest-runner.build.testWorker\.js$/.test(script)) return new Worker(script, options);
        super(require.resolve("./jest-worker.cjs"), {
          ...options,
          // A file that crashes its worker would be run three more times, even after a request to stop.
          maxRetries: request.asWritten ? options.maxRetries : 0,
          setupArgs: [request.folder, script, ...options.setupArgs],
        });
        // Ending the workers fails their files, after which jest goes on to the global teardown.
        stopping.whenAsked({ giveUp: () => this.end().catch(() => {}) });
      }
    },
  }));
}

module.exports = { runCLI, readConfigs, state };
