// Follows each test file in the process that runs it: one of jest's workers, or jest's main process.
const { inspect } = require("node:util");
const { adapt, replaceModule } = require("./modules.cjs");
const { request, fileId, testId, isToRecord, emit, emitResult } = require("./request.cjs");
const { Selection } = require("./selection.cjs");
const stopping = require("./stopping.cjs");
const usage = require("./usage.cjs");

const { setTimeout: realTimeout } = require("node:timers");
const now = performance.now.bind(performance);
const WRAPPER_END = "\n}});";
const files = new WeakMap(); // by jest's environment

const testsIn = (block) => block.children.flatMap((child) => (child.type === "test" ? [child] : testsIn(child)));

function namesOf(item) {
  return item.parent ? [...namesOf(item.parent), item.name] : [];
}

function failureOf(test) {
  // An entry is an error, or a pair of what was thrown and the place where the test was defined.
  const errors = test.errors.map((entry) => (Array.isArray(entry) ? (entry[0] ?? entry[1]) : entry));
  const isAssertion = Boolean(errors[0]?.matcherResult) || /Assertion/.test(errors[0]?.name);
  return { text: errors.map(textOf).join("\n"), isAssertion };
}

function textOf(error) {
  if (typeof error === "string") return error;
  if (typeof error?.stack !== "string") return inspect(error);
  return error.stack.includes(error.message) ? error.stack : `${error.message}\n${error.stack}`;
}

/** Runs the `afterEach` and `afterAll` hooks around a test, in the order in which jest-circus would have. */
async function tearDown({ test, block, timeout }) {
  const blocks = [];
  for (let each = block; each; each = each.parent) blocks.push(each);
  const hooksOf = (type) => blocks.flatMap(({ hooks }) => hooks.filter((hook) => hook.type === type));
  for (const { fn, timeout: ownTimeout } of [...(test ? hooksOf("afterEach") : []), ...hooksOf("afterAll")]) {
    await new Promise((resolve) => {
      realTimeout(resolve, ownTimeout || timeout);
      if (fn.length > 0) fn.call({}, resolve);
      else Promise.resolve(fn.call({})).then(resolve, resolve);
    }).catch(() => {});
  }
}

let filesRun = 0;

/** Follows one test file through the events of jest-circus, and leaves out the tests that are not asked for. */
class TestFile {
  #number = ++filesRun;
  #path;
  #environment;
  #usage = null;
  #doneLoading = () => {};
  #comingTimeouts = []; // the tests and hooks for which jest-circus is about to set a timer
  #whenDone = new Map(); // for each test and hook that could be broken off
  #startedAt = new Map();
  #selection;
  #leftOut = new Set();
  #lastStarted = null;
  #testTimeout = 0;
  #abandon = () => {};
  #isAbandoned = false; // jest-circus was ended along with an endless loop, and will not finish the file
  #isBrokenOff = false; // a test or a hook was interrupted, so later results mean nothing
  #wasCutShort = false; // some test was left out or broken off
  #mayBeRetried = new Set();
  #ranWhole = false;
  #allPassed = true;

  constructor(path, environment, transformer, { collectCoverage, coverageProvider }) {
    this.#path = path;
    this.#environment = environment;
    emit("started", { id: fileId(path) });
    if (isToRecord(path)) {
      const hasOwnCoverage = collectCoverage && coverageProvider === "v8";
      this.#usage = new usage.Usage(path, { hasOwnCoverage, wrapperEnd: WRAPPER_END });
    }
    this.#watchTransforms(transformer);
    const usersHandler = environment.handleTestEvent?.bind(environment);
    environment.handleTestEvent = (event, state) => {
      if (this.#isAbandoned) return new Promise(() => {});
      const outcome = usersHandler?.(event, state);
      if (outcome?.then) return outcome.then(() => this.#handle(event, state));
      this.#handle(event, state);
    };
  }

  #watchTransforms(transformer) {
    const { transform, transformAsync, transformJson } = transformer;
    const noted = (file, result) => {
      if (!this.#usage || !usage.isOwn(file)) return result;
      // V8 would reuse what it compiled for an earlier test file, and then not count its blocks.
      const code = `${result.code}\n// ${this.#number}\n`;
      this.#usage.noteModule(file, { code, mapFile: result.sourceMapPath });
      return { ...result, code };
    };
    transformer.transform = (file, ...rest) => {
      const compile = () => transform.call(transformer, file, ...rest);
      const result = stopping.shielded(() => usage.unwatched(compile));
      return noted(file, result);
    };
    transformer.transformAsync = async (file, ...rest) =>
      noted(file, await transformAsync.call(transformer, file, ...rest));
    transformer.transformJson = (file, ...rest) => {
      this.#usage?.noteModule(file);
      return transformJson.call(transformer, file, ...rest);
    };
  }

  /** Runs the file through jest-circus, whose timeouts are the way to end a test and still have its hooks run. */
  run(startCircus) {
    const { global } = this.#environment;
    const { setTimeout } = global;
    const watchedTimeout = (expire, ...rest) => {
      const item = this.#comingTimeouts.shift();
      if (item) this.#allowBreaking(item, expire);
      return setTimeout(expire, ...rest);
    };
    return new Promise((resolve, reject) => {
      this.#abandon = () => reject(stopping.stopped());
      // jest-circus takes its own reference as it loads, which is before this call returns and any test's code runs.
      global.setTimeout = watchedTimeout;
      try {
        startCircus().then(resolve, reject);
      } finally {
        global.setTimeout = setTimeout;
      }
      // Loading may be broken off only from here on. Earlier, ending a loop would also have ended jest's own call,
      // before it had come to await this promise.
      this.#doneLoading = stopping.begin(this.#abandon);
    }).finally(() => this.#doneLoading());
  }

  #allowBreaking(item, expire) {
    if (item.type.startsWith("after")) return;
    const breakOff = ({ wasTerminated }) => {
      this.#isBrokenOff = this.#wasCutShort = true;
      if (!wasTerminated) return expire();
      if (this.#isAbandoned) return;
      // What jest-circus was doing has ended with the loop.
      this.#isAbandoned = true;
      const test = item.type === "beforeAll" ? null : this.#lastStarted;
      tearDown({ test, block: (test ?? item).parent, timeout: this.#testTimeout }).then(this.#abandon);
    };
    this.#whenDone.set(item, stopping.begin(breakOff, { isSetup: item.type !== "test" }));
  }

  #idOf(test) {
    return testId(this.#path, namesOf(test));
  }

  #handle({ name, test, hook, describeBlock }, state) {
    switch (name) {
      case "run_start":
        this.#testTimeout = state.testTimeout;
        return this.#list(testsIn(state.rootDescribeBlock));
      case "run_describe_start":
        // The hooks of the file itself still run, since they may undo what loading it did.
        if (describeBlock.parent) this.#leaveOutUnwanted(testsIn(describeBlock));
        return;
      case "test_start":
        return this.#leaveOutUnwanted([test]);
      case "test_started":
        this.#lastStarted = test;
        this.#startedAt.set(test, now());
        return emit("started", { id: this.#idOf(test) });
      case "hook_start":
        return this.#comingTimeouts.push(hook);
      case "test_fn_start":
        // jest-circus does not call a test whose hook has failed, and so sets no timer for it.
        if (!test.errors.length) this.#comingTimeouts.push(test);
        return;
      case "hook_success":
      case "hook_failure":
      case "test_fn_success":
      case "test_fn_failure":
        return this.#whenDone.get(hook ?? test)?.();
      case "test_skip":
      case "test_todo":
        return this.#skipped(test);
      case "test_done":
        return this.#done(test, state);
      case "run_finish":
        return this.#finish();
    }
  }

  #list(tests) {
    this.#doneLoading();
    const id = fileId(this.#path);
    const ids = tests.map((test) => this.#idOf(test));
    emit("listed", { id, tests: ids });
    emit("started", { id }); // a crash in a hook is the file's
    this.#selection = new Selection(id, ids);
  }

  #leaveOutUnwanted(tests) {
    const isStopping = stopping.isAsked();
    for (const test of tests) {
      if (!isStopping && this.#selection.has(this.#idOf(test))) continue;
      test.mode = "skip";
      this.#leftOut.add(test);
      this.#wasCutShort = true;
    }
  }

  #holdBackSnapshots() {
    const { snapshotState } = this.#environment.global[Symbol.for("$$jest-matchers-object")].state;
    snapshotState.save = () => ({ deleted: false, saved: false });
  }

  #skipped(test) {
    if (test.mode !== "todo") this.#allPassed = false;
    if (!this.#leftOut.has(test)) emitResult(this.#idOf(test), "skipped");
  }

  #done(test, state) {
    const hasRetries = this.#environment.global[Symbol.for("RETRY_TIMES")] > 0;
    const inRetriedBlock = (block) => block && (state.describeRetryOptions?.has(block) || inRetriedBlock(block.parent));
    if (test.errors.length && (hasRetries || inRetriedBlock(test.parent))) this.#mayBeRetried.add(test);
    else this.#report(test);
  }

  #report(test) {
    const milliseconds = now() - this.#startedAt.get(test);
    this.#mayBeRetried.delete(test);
    this.#startedAt.delete(test);
    if (this.#isBrokenOff) return;
    if (test.errors.length || test.failing) this.#allPassed = false;
    if (test.errors.length) emitResult(this.#idOf(test), "failed", milliseconds, failureOf(test));
    else emitResult(this.#idOf(test), test.failing ? "skipped" : "passed", milliseconds);
  }

  #finish() {
    // After a request to stop, a failure may not have had all of its attempts.
    if (!stopping.isAsked()) for (const test of this.#mayBeRetried) this.#report(test);
    this.#ranWhole = !this.#wasCutShort;
    if (!request.asWritten || this.#wasCutShort) this.#holdBackSnapshots();
  }

  close() {
    if (this.#ranWhole) this.#usage?.write({ isComplete: this.#allPassed });
    else this.#usage?.discard();
    this.#usage = null;
  }
}

function withTestFiles(Runtime) {
  return class extends Runtime {
    #file;

    constructor(...args) {
      if (stopping.isAsked()) throw stopping.stopped();
      super(...args);
      const [, environment, , transformer, , coverage, path] = args;
      stopping.watch();
      usage.watch();
      this.#file = new TestFile(path, environment, transformer, coverage);
      files.set(environment, this.#file);
    }

    teardown() {
      this.#file.close();
      return super.teardown();
    }
  };
}

function install() {
  // From Node 22 on, this spares each launch the compiling of jsdom and TypeScript.
  if (!request.asWritten) require("node:module").enableCompileCache?.(request.compileCache);
  adapt("jest-runtime", (runtime) => ({ default: withTestFiles(runtime.default) }));
  replaceModule(
    (name) => /jest-circus.(build.)?runner\.js$/.test(name),
    (exported) => {
      const circus = exported.default ?? exported;
      return (...args) => {
        const file = files.get(args[2]);
        return file ? file.run(() => circus(...args)) : circus(...args);
      };
    },
  );
}

module.exports = { install };
