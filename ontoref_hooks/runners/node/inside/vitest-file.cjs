// Follows each test file in the vitest worker that runs it.
const { request, open, fileId, testId, isToRecord, emit, emitResult } = require("./request.cjs");
const { Selection } = require("./selection.cjs");
const stopping = require("./stopping.cjs");
const usage = require("./usage.cjs");
const { failureOf, namesOf, statusOf, testsIn } = require("./vitest-tasks.cjs");

const WRAPPER_END = "\n}}";

const idOf = (test) => testId(test.file.filepath, namesOf(test));

let currentUsage = null;
const watchedEvaluators = new WeakSet();

/** Learns the code of each module as vitest evaluates it. */
function watchModules(runner) {
  const evaluator = runner.moduleRunner?.evaluator ?? runner.__vitest_executor;
  if (!evaluator || watchedEvaluators.has(evaluator)) return;
  watchedEvaluators.add(evaluator);
  const method = evaluator.runInlinedModule ? "runInlinedModule" : "runModule";
  const evaluate = evaluator[method].bind(evaluator);
  evaluator[method] = (context, code, module) => {
    const file = module?.id ?? context.__filename;
    if (file?.startsWith("/")) currentUsage?.noteModule(file, { code, map: module?.meta?.sourceMap });
    return evaluate(context, code, module);
  };
}

/** Tells whether each test file loads its own modules. If they are shared, no file's usage can be recorded. */
function isIsolated({ pool, isolate, poolOptions }) {
  const options = poolOptions?.[pool];
  return pool?.startsWith("vm") || (options?.isolate ?? isolate) !== false;
}

/** Starts `work` once its callers are awaiting it. Ending a loop in it would otherwise drop their callbacks. */
async function later(work) {
  for (let tick = 0; tick < 4; tick++) await null;
  return work();
}

/** Returns a subclass of vitest's test runner. `getFn` and `getHooks` are vitest's own. */
function extend(TestRunner, { getFn, getHooks }, folder) {
  open(folder);
  stopping.watch();
  usage.watch();

  return class extends TestRunner {
    #selection;
    #wasCutShort = false;
    #isBrokenOff = false;

    constructor(config) {
      super(config);
      // Vitest's own way to cancel aborts the running test at once, and so would lose its result.
      const method = super.cancel ? "cancel" : "onCancel"; // the second in vitest 2
      let cancel = super[method].bind(this);
      Object.defineProperty(this, method, {
        get: () => (stopping.isAsked() ? () => {} : cancel),
        set: (replacement) => (cancel = replacement),
      });
    }

    onCollectStart(file) {
      this.#wasCutShort = false;
      emit("started", { id: fileId(file.filepath) });
      if (isToRecord(file.filepath) && isIsolated(this.config)) {
        const hasOwnCoverage = this.config.coverage.enabled && this.config.coverage.provider !== "istanbul";
        currentUsage = new usage.Usage(file.filepath, { hasOwnCoverage, wrapperEnd: WRAPPER_END });
        watchModules(this);
      }
      return super.onCollectStart?.(file);
    }

    importFile(file, source) {
      if (stopping.isAsked()) throw stopping.stopped();
      return this.#breakable(() => super.importFile(file, source));
    }

    /** Returns the outcome of `work`, or fails if it is broken off, even in the middle of a synchronous loop. */
    #breakable(work, options) {
      if (this.#isBrokenOff) throw stopping.stopped(); // it is being retried
      return new Promise((resolve, reject) => {
        const breakOff = () => {
          this.#isBrokenOff = this.#wasCutShort = true;
          reject(stopping.stopped());
        };
        const done = stopping.begin(breakOff, options);
        later(work).finally(done).then(resolve, reject);
      });
    }

    onBeforeRunFiles(files) {
      for (const file of files.filter(({ result }) => result?.state !== "fail")) {
        const id = fileId(file.filepath);
        const ids = testsIn(file).map(idOf);
        emit("listed", { id, tests: ids });
        emit("started", { id }); // a crash in a hook is the file's
        this.#selection = new Selection(id, ids);
      }
      return super.onBeforeRunFiles?.(files);
    }

    #leaveOutIfUnwanted(task) {
      const tests = task.tasks ? testsIn(task) : [task];
      const isUnwanted = tests.length > 0 && !tests.some((test) => this.#selection.has(idOf(test)));
      if (isUnwanted || stopping.isAsked()) this.#leaveOut(task);
    }

    #leaveOut(task) {
      this.#wasCutShort = true;
      task.mode = "skip";
      for (const child of task.tasks ?? []) this.#leaveOut(child);
    }

    async onBeforeRunSuite(suite) {
      // The hooks of the file itself still run, since they may undo what loading it did.
      if (suite !== suite.file) this.#leaveOutIfUnwanted(suite);
      const hooks = getHooks(suite);
      const apply = (hook, self, args) => this.#breakable(() => hook.apply(self, args), { isSetup: true });
      for (const type of ["beforeAll", "beforeEach"]) {
        if (hooks) hooks[type] = hooks[type].map((hook) => new Proxy(hook, { apply }));
      }
      await super.onBeforeRunSuite(suite);
    }

    async onAfterRunSuite(suite) {
      if (suite === suite.file && (!request.asWritten || this.#wasCutShort)) {
        this.snapshotClient.getSnapshotState(suite.filepath).save = async () => ({ deleted: false, saved: false });
      }
      await super.onAfterRunSuite(suite);
    }

    async onBeforeRunTask(test) {
      this.#leaveOutIfUnwanted(test);
      await super.onBeforeRunTask(test);
      const isToRun = ["run", "queued"].includes(test.mode) && test.result?.state !== "fail";
      if (isToRun) emit("started", { id: idOf(test) });
    }

    runTask(test) {
      return this.#breakable(getFn(test));
    }

    // A test that skips itself never comes to `onAfterRunTask`.
    onAfterRetryTask(test, options) {
      if (test.result.pending) emitResult(idOf(test), "skipped");
      return super.onAfterRetryTask?.(test, options);
    }

    onAfterRunTask(test) {
      const { duration, errors } = test.result;
      if (!this.#isBrokenOff) emitResult(idOf(test), statusOf(test), duration, failureOf(errors));
      return super.onAfterRunTask(test);
    }

    onAfterRunFiles(files) {
      const tests = files.flatMap(testsIn);
      const isComplete = tests.every((test) => statusOf(test) === "passed" || test.mode === "todo");
      if (this.#wasCutShort || !tests.length) currentUsage?.discard();
      else currentUsage?.write({ isComplete });
      currentUsage = null;
      return super.onAfterRunFiles(files);
    }
  };
}

module.exports = { extend };
