// What the main processes of jest and vitest have in common: the start and end of a run, and the end of each file.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { request, open, fileOf, fileId, isWanted, emit, emitProblem, emitResult } = require("./request.cjs");
const stopping = require("./stopping.cjs");
const usage = require("./usage.cjs");

const INTERRUPTED = 130;
const exit = process.exit.bind(process);

/** Removes every trace of the hook from the process, so that nothing that it starts inherits one. */
function restoreEnvironment() {
  const { env } = process;
  for (const name of Object.keys(env)) if (/^ONTOREF_(NODE|SHIM)_/.test(name)) delete env[name];
  const folders = env.PATH?.split(path.delimiter).filter((folder) => path.dirname(folder) !== request.folder);
  if (folders) env.PATH = folders.join(path.delimiter);
  if (env.NODE_OPTIONS?.includes(request.nodeOption)) {
    env.NODE_OPTIONS = env.NODE_OPTIONS.replaceAll(request.nodeOption, "").trim();
    if (!env.NODE_OPTIONS) delete env.NODE_OPTIONS;
  }
  process.execArgv = process.execArgv.filter((flag) => flag !== request.nodeFlag);
}

/** Takes up the request. It returns false, and leaves the runner as it is, if the version is not one that is known. */
function attach(folder, { name, version, oldest, newest }) {
  open(folder);
  restoreEnvironment();
  if (Number.parseFloat(version) < oldest || Number.parseInt(version, 10) > newest) {
    emitProblem(`${name} ${version} is not supported; tests can be selected with versions ${oldest} to ${newest}.`);
    return false;
  }
  stopping.announce();
  emit("attached");
  if (stopping.isAsked()) end();
  return true;
}

/**
 * Runs `configure` while Node.js claims to have one more core. Both runners leave one core idle unless they are given a
 * number of workers, so this makes them use every core.
 */
async function withEveryCore(configure) {
  const { availableParallelism } = os;
  if (!request.everyCore || !availableParallelism) return configure();
  os.availableParallelism = () => availableParallelism() + 1;
  syncBuiltinESMExports();
  try {
    return await configure();
  } finally {
    os.availableParallelism = availableParallelism;
    syncBuiltinESMExports();
  }
}

/** Follows the events that the workers write, to learn how far each file has come. */
class Progress {
  #descriptor = fs.openSync(path.join(request.folder, "events"), "r");
  #offset = fs.fstatSync(this.#descriptor).size;
  #files = new Map();

  ofFile(file) {
    this.#catchUp();
    return this.#entry(file);
  }

  #entry(file) {
    if (!this.#files.has(file)) this.#files.set(file, { listed: null, running: new Set(), ended: new Set() });
    return this.#files.get(file);
  }

  #catchUp() {
    const buffer = Buffer.alloc(fs.fstatSync(this.#descriptor).size - this.#offset);
    fs.readSync(this.#descriptor, buffer, 0, buffer.length, this.#offset);
    const length = buffer.lastIndexOf("\n") + 1;
    this.#offset += length;
    for (const line of buffer.toString("utf8", 0, length).split("\n")) if (line) this.#take(JSON.parse(line));
  }

  #take({ event, id, tests }) {
    if (!id) return;
    const file = this.#entry(fileOf(id));
    if (event === "listed") file.listed = tests;
    if (event === "started" && id !== fileOf(id)) file.running.add(id);
    if (event === "result") {
      file.running.delete(id);
      file.ended.add(id);
    }
  }
}

let progress;
const runsToCome = new Map(); // for each file, since several projects may run the same one

/** Reports the paths of all the command's test files, and notes those that are about to run. */
function plan(name, all, chosen) {
  progress = new Progress();
  emit("files", { files: [...new Set(all.map(fileId))] });
  if (!all.length) emitProblem(`${name} found no test file.`);
  for (const id of chosen.map(fileId)) runsToCome.set(id, (runsToCome.get(id) ?? 0) + 1);
  for (const id of new Set(request.targets?.map(fileOf))) {
    if (!fs.existsSync(path.join(request.root, id))) emit("finished", { id });
  }
}

/**
 * Concludes a file. `results` are the runner's own, and serve for the tests that no worker has reported. A `failure` is
 * one of the file as a whole, unless a test was running, as when a worker has crashed.
 */
function endFile(file, { results = [], milliseconds, failure }) {
  const id = fileId(file);
  const { listed, running, ended } = progress.ofFile(id);
  if (stopping.isAsked()) {
    const isComplete = listed?.filter(isWanted).every((test) => ended.has(test));
    if (!isComplete || failure) return;
  }
  if (!listed && results.length) emit("listed", { id, tests: results.map((result) => result.id) });
  for (const result of results) {
    if (isWanted(result.id) && !ended.has(result.id)) {
      emitResult(result.id, result.status, result.milliseconds, result.failure);
    }
  }
  const crashed = [...progress.ofFile(id).running];
  if (failure) {
    const culprits = crashed.length ? crashed : [id];
    for (const culprit of culprits) emitResult(culprit, "failed", 0, failure);
  }
  runsToCome.set(id, runsToCome.get(id) - 1);
  if (runsToCome.get(id) > 0) return;
  const ranWhole = results.length > 0 && results.every((result) => isWanted(result.id));
  if (ranWhole && !failure) emitResult(id, "passed", milliseconds);
  emit("finished", { id });
  running.clear();
}

let hasEnded = false;

function emitEnded() {
  if (hasEnded) return;
  hasEnded = true;
  usage.writeStartup();
  emit("ended");
  stopping.withdraw();
}

/** Ends the process, unless the command is to end in its own way. */
function end() {
  emitEnded();
  if (stopping.isAsked()) exit(INTERRUPTED);
  // What follows the runner in the user's command may hold more of the tests.
  if (!request.asWritten) exit(0);
}

function emitCrash(name, error) {
  emitProblem(`${name} could not run: ${error?.message ?? error}`);
  emitEnded();
}

module.exports = { attach, withEveryCore, plan, endFile, emitEnded, end, emitCrash };
