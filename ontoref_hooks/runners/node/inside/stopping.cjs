// Notices that the hook has asked the run to stop, and breaks off a test that does not end by itself.
const path = require("node:path");
const { Worker, threadId } = require("node:worker_threads");
const { request } = require("./request.cjs");

// These are taken now, because a test that runs in this process may replace them.
const { existsSync, readdirSync, rmSync, writeFileSync } = require("node:fs");
const { setInterval, clearInterval, setTimeout } = require("node:timers");
const now = performance.now.bind(performance);

const POLL = 50; // milliseconds, as are the next two
const GRACE = 2000; // how long a running test has to finish
const GIVE_UP_AFTER = 45_000; // the hook kills the run after a minute, and the global teardown needs some of that

// Counters that the watchdog thread shares. watchdog.cjs says what it does with them.
const counter = () => new Int32Array(new SharedArrayBuffer(4));
const shared = { breakable: counter(), shielded: counter(), heartbeat: counter(), terminated: counter() };

const running = new Set();
let askedAt = null;
let watchdog = null;

const inFolder = (name) => path.join(request.folder, name);

/** Tells whether the hook has asked the run to stop, or has gone. */
function isAsked() {
  if (askedAt === null && (existsSync(inFolder("stop")) || !existsSync(request.folder))) askedAt = now();
  return askedAt !== null;
}

/** Tells the hook that this process watches for its request to stop, and needs no signal. */
function announce() {
  writeFileSync(inFolder(`listening-${process.pid}`), "");
  writeFileSync(inFolder("listening"), "");
}

/** Lets the hook signal the rest of the command, unless that has another runner at work. */
function withdraw() {
  if (isAsked()) return;
  rmSync(inFolder(`listening-${process.pid}`), { force: true });
  const others = readdirSync(request.folder).filter((name) => name.startsWith("listening-"));
  if (!others.length) rmSync(inFolder("listening"), { force: true });
}

/** Calls `stop` once the run is asked to, and `giveUp` if it is still going long after that. */
function whenAsked({ stop, giveUp }) {
  const timer = setInterval(() => {
    if (!isAsked()) return;
    clearInterval(timer);
    setTimeout(giveUp, GIVE_UP_AFTER).unref();
    stop?.();
  }, POLL).unref();
}

/** Starts to watch over the tests that run in this thread. */
function watch() {
  if (watchdog) return;
  setInterval(breakOffOverdue, POLL).unref();
  const workerData = { folder: request.folder, grace: GRACE, threadId, ...shared };
  watchdog = new Worker(path.join(__dirname, "watchdog.cjs"), { workerData, env: {}, execArgv: [] });
  // Without the watchdog only an endless loop goes unbroken, which is no reason to fail a test.
  watchdog.on("error", ignore).unref();
}

function breakOffOverdue() {
  Atomics.add(shared.heartbeat, 0, 1);
  if (!isAsked()) return;
  const wasTerminated = Atomics.exchange(shared.terminated, 0, 0) === 1;
  const isOverdue = now() - askedAt >= GRACE;
  for (const work of running) {
    if (wasTerminated || (isOverdue && !work.isSetup)) {
      work.done();
      outliveErrors();
      work.breakOff({ wasTerminated });
    }
  }
}

const ignore = () => {};

/** What was broken off may go on to throw, which must not end the process before its teardown. */
function outliveErrors() {
  for (const event of ["uncaughtException", "unhandledRejection"]) process.off(event, ignore).on(event, ignore);
}

/**
 * Notes work that `breakOff` can end, and returns the function to call when it is done. A setup is only broken off if
 * it is stuck in a loop, since it would otherwise go on beside its own teardown. `breakOff` is told `wasTerminated`
 * after such a loop, whose end also drops the frames below it and every pending promise callback.
 */
function begin(breakOff, { isSetup = false } = {}) {
  const done = () => {
    running.delete(work);
    Atomics.store(shared.breakable, 0, running.size);
  };
  const work = { breakOff, isSetup, done };
  running.add(work);
  Atomics.store(shared.breakable, 0, running.size);
  return done;
}

/** Runs synchronous code that must not be cut short, since the teardown may need what it leaves. */
function shielded(work) {
  Atomics.add(shared.shielded, 0, 1);
  try {
    return work();
  } finally {
    Atomics.sub(shared.shielded, 0, 1);
  }
}

const isWatchdog = (worker) => worker === watchdog;
const stopped = () => new Error("The run was asked to stop.");

module.exports = { isAsked, announce, withdraw, whenAsked, watch, begin, shielded, isWatchdog, stopped };
