// Hears in vitest's main process how each test file ends.
const { fileId, testId, emitProblem, emitResult } = require("./request.cjs");
const run = require("./run.cjs");
const stopping = require("./stopping.cjs");
const { failureOf, namesOf, statusOf, testsIn } = require("./vitest-tasks.cjs");

const ENDED = ["pass", "fail", "skip", "todo"];

/** Returns the errors of a file and of the suites in it, without those of its tests. */
function errorsOf(suite) {
  const inner = suite.tasks.filter((task) => task.tasks).flatMap(errorsOf);
  return [...(suite.result?.errors ?? []), ...inner];
}

function millisecondsOf({ environmentLoad, prepareDuration, collectDuration, setupDuration, result }) {
  const parts = [environmentLoad, prepareDuration, collectDuration, setupDuration, result?.duration];
  return parts.reduce((sum, part) => sum + (part ?? 0), 0);
}

/** Turns what vitest's reporters hear of each file into the end of that file. */
class FileTracker {
  #vitest;
  #running = new Map(); // the paths of the files that have started and not ended, by id

  constructor(vitest) {
    this.#vitest = vitest;
  }

  started(file) {
    this.#running.set(file.id, file.filepath);
  }

  // Before vitest 4, a file that does not load never ends.
  collected(file) {
    this.started(file);
    if (file.result?.errors?.length) this.endIfDone(file);
  }

  endIfDone(file) {
    const isDone = ENDED.includes(file.result?.state) || ENDED.includes(file.mode);
    if (!isDone || !this.#running.delete(file.id)) return;
    const results = testsIn(file).map((test) => ({
      id: testId(file.filepath, namesOf(test)),
      status: statusOf(test),
      milliseconds: test.result?.duration,
      failure: failureOf(test.result?.errors),
    }));
    const errors = errorsOf(file);
    const failure = errors.length ? failureOf(errors) : undefined;
    run.endFile(file.filepath, { results, milliseconds: millisecondsOf(file), failure });
  }

  /** Takes the errors that no test caught. */
  endRun(errors) {
    if (stopping.isAsked()) return;
    const unplaced = errors.filter((error) => !error.VITEST_TEST_PATH);
    // A file that never ended has lost its worker.
    const lost = [...this.#running.values()];
    if (unplaced.length) {
      for (const path of lost) run.endFile(path, { failure: failureOf(unplaced) });
    }
    if (this.#vitest.config.dangerouslyIgnoreUnhandledErrors) return;
    for (const error of errors) {
      if (error.VITEST_TEST_PATH) emitResult(fileId(error.VITEST_TEST_PATH), "failed", 0, failureOf([error]));
    }
    if (unplaced.length && !lost.length) emitProblem(`vitest failed outside its tests: ${unplaced[0].message}`);
  }
}

/** Returns a reporter, with the methods that this version of vitest calls. */
function reporterFor(vitest, { isVersion2 }) {
  const files = new FileTracker(vitest);
  if (!isVersion2) {
    return {
      onTestModuleQueued: (module) => files.started(module.task),
      onTestModuleCollected: (module) => files.collected(module.task),
      onTestModuleEnd: (module) => files.endIfDone(module.task),
      onTestRunEnd: (_modules, errors) => files.endRun(errors),
    };
  }
  return {
    onCollected: (collected) => collected.forEach((file) => files.collected(file)),
    onTaskUpdate(updates) {
      const tasks = updates.map(([id]) => vitest.state.idMap.get(id));
      for (const task of tasks) if (task?.filepath) files.endIfDone(task);
    },
    onFinished: (_files, errors) => files.endRun(errors),
  };
}

module.exports = { reporterFor };
