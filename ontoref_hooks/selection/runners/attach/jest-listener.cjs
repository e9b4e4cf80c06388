// Jest's sequencer, which chooses and orders the files, and its reporter.
const job = require("./job.cjs");

const STATUSES = { passed: "passed", failed: "failed" };

// A partial run writes no snapshot, and jest fails a test for one that is missing.
const isAboutWriting = (message) => !job.whole && /snapshot was .*not written/.test(message);

function reachOf({ config, hasteFS, resolver }) {
  const resolve = (file, request) => {
    try {
      return resolver.resolveStubModuleName(file, request, {}) ?? resolver.resolveModule(file, request, {});
    } catch {
      return request;
    }
  };
  const reaches = job.reach((file) => (hasteFS.getDependencies(file) ?? []).map((request) => resolve(file, request)));
  const { setupFiles, setupFilesAfterEnv, globalSetup, testEnvironment, snapshotSerializers, transform } = config;
  const transformers = transform.map(([, file]) => file);
  const common = [
    setupFiles,
    setupFilesAfterEnv,
    globalSetup,
    testEnvironment,
    snapshotSerializers,
    transformers,
  ].flat();
  return (file) => reaches([file, ...common.filter(Boolean)]);
}

module.exports = class {
  unstarted = new Set();

  async sort(listed) {
    const gone = job.deletedFiles.filter((file) => job.orders.files.includes(file) && listed.length);
    const all = [...listed, ...gone.map((path) => ({ ...listed[0], path }))];
    const reaches = new Map(
      [...new Set(all.map(({ context }) => context))].map((context) => [context, reachOf(context)]),
    );
    const reached = [];
    for (const test of job.wanted(all, ({ path }) => path)) {
      if (await reaches.get(test.context)(test.path)) reached.push(test);
      else job.note("unreached", { file: test.path });
    }
    job.serve();
    return reached;
  }

  shard = (tests) => tests;

  cacheResults() {}

  // An error here makes jest go on to the next file. Its own `bail` can exit before the project's global teardown.
  onTestFileStart(test) {
    job.note("due", { file: test.path });
    if (!job.enough()) return;
    this.unstarted.add(test.path);
    throw new Error("not run");
  }

  onTestCaseResult(test, { ancestorTitles, title, status, duration, failureMessages }) {
    const excused = failureMessages.length > 0 && failureMessages.every(isAboutWriting);
    const name = [...ancestorTitles, title].join(" > ");
    job.result(test.path, name, (!excused && STATUSES[status]) || "skipped", duration, failureMessages.join("\n"));
  }

  onTestFileResult(test, { testResults, testExecError, failureMessage }) {
    if (this.unstarted.has(test.path)) return;
    for (const result of testResults) this.onTestCaseResult(test, result);
    // A page of general advice comes before a syntax error.
    const cause = (failureMessage ?? testExecError?.message)?.replace(/^.*?(?=SyntaxError)/s, "");
    if (testExecError) job.result(test.path, "", "failed", 0, cause);
    job.note("finished", { file: test.path });
  }
};
