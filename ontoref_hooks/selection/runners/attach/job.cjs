// The part of a job that is the same for vitest and jest. journal.py describes the orders and the journal.
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { stripVTControlCharacters } = require("node:util");

// Taken now, since a test that runs in this process may replace them.
const { existsSync, openSync, readFileSync, statSync, writeSync } = fs;

const orders = JSON.parse(readFileSync(process.env.ONTOREF_HOOK_ORDERS, "utf8"));
const journal = openSync(orders.journal, "a");
const whole = orders.purpose === "whole";
const serving = Object.keys(orders.served).length > 0;
const deletedFiles = Object.keys(orders.served).filter((file) => orders.served[file] && !existsSync(file));
const state = { failed: false, interrupted: false, read: null };

function note(event, fields = {}) {
  if (state.interrupted) return;
  // Half of a surrogate pair is not UTF-8.
  const wellFormed = (_, value) => (typeof value === "string" ? Buffer.from(value).toString() : value);
  writeSync(journal, `${JSON.stringify({ event, ...fields }, wellFormed)}\n`);
}

function result(file, name, status, milliseconds, message = "") {
  const lines = stripVTControlCharacters(message).split("\n");
  const own = lines.filter((line) => line.trim() && !/^\s+at .*(node_modules|node:|<anonymous>)/.test(line));
  note("result", { file, name, status, seconds: (milliseconds ?? 0) / 1000, message: own.join("\n") });
  state.failed ||= status === "failed" && !orders.tolerated.includes(`${file}::${name}`);
}

const enough = () => orders.stop_at_failure && state.failed;

function supported(version, oldest, newest) {
  const major = Number.parseInt(version, 10);
  if (major >= oldest && major <= newest) return true;
  note("problem", { message: `${orders.runner} ${version} is unknown; selection knows ${oldest} to ${newest}` });
  return false;
}

// Between a suite's name and its test's, some versions put a space and some " > ".
function namePattern() {
  const escaped = orders.names.map((name) => name.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll(" > ", " (> )?"));
  return escaped.length ? { testNamePattern: `^ ?(${escaped.join("|")})$` } : {};
}

// Of the runner's own tests, those that the orders ask for, best first.
function wanted(tests, fileOf) {
  if (!tests.length) note("problem", { message: `${orders.runner} found no test file` });
  const ranks = new Map(orders.files.map((file, rank) => [file, rank]));
  const passedOver = new Set(orders.passed_over);
  const rank = (test) => ranks.get(fileOf(test)) ?? ranks.size;
  const asked = (file) => ranks.has(file) || (orders.changed.length > 0 && !passedOver.has(file));
  const chosen = tests.filter((test) => asked(fileOf(test))).sort((a, b) => rank(a) - rank(b));
  for (const test of chosen) note("due", { file: fileOf(test) });
  return chosen;
}

const stem = (file) => path.parse(file.replace(/\/index(\.\w+)?$/, "")).name;

// A test of whether imports lead from some files to a change. `importsOf` gives paths, and leaves an import that
// does not resolve as it is written, which is how a deleted file is found.
function reach(importsOf) {
  const changed = new Set([...orders.changed, ...orders.certain]);
  const deleted = new Set(orders.changed.filter((file) => !existsSync(file)).map(stem));
  const clear = new Set();
  return async (starts) => {
    const seen = new Set(starts);
    if (starts.some((file) => changed.has(file))) return true;
    for (const file of seen) {
      if (clear.has(file) || file.includes("/node_modules/")) continue;
      const exists = existsSync(file);
      if (changed.has(file) || (!exists && deleted.has(stem(file)))) return true;
      if (exists) for (const imported of await importsOf(file)) seen.add(imported);
    }
    for (const file of seen) clear.add(file);
    return false;
  };
}

// Both runners read a source file in their main process before any plugin or transformer of the project sees it.
// Answering that read serves the earlier text to all of them. Reads are answered from the call of `serve` on, but
// this has to come first, as graceful-fs keeps the functions that it finds.
function interceptReads() {
  const source = (file) => {
    const name = file?.href ? fileURLToPath(file.href) : file;
    if (!state.read || typeof name !== "string" || !(path.resolve(name) in orders.served)) return file;
    state.read.add(path.resolve(name));
    return orders.served[path.resolve(name)] ?? file;
  };
  const { readFile } = fs.promises;
  fs.readFileSync = (file, ...rest) => readFileSync(source(file), ...rest);
  fs.promises.readFile = (file, ...rest) => readFile(source(file), ...rest);
  fs.statSync = (file, ...rest) => statSync(deletedFiles.includes(file) ? source(file) : file, ...rest);
  syncBuiltinESMExports();
}

function serve() {
  state.read ??= new Set();
}

// The served file that an import names, if the turn deleted it.
function restored(request, folder) {
  if (!/^[./]/.test(request)) return undefined;
  const bare = (file) => file.replace(/\.[cm]?[jt]sx?$/, "");
  const target = bare(path.resolve(folder, request));
  return deletedFiles.find((file) => [target, `${target}/index`].includes(bare(file)));
}

// A partial run ends with success, so that whatever follows it in the user's command still runs.
function end(status) {
  for (const [file, copy] of Object.entries(orders.served)) {
    if (state.read?.has(file) === Boolean(copy)) note("undone", { file });
  }
  note("ended");
  process.exit(whole ? status : 0);
}

function crash(error) {
  console.error(error);
  const cause = stripVTControlCharacters(String(error.message ?? error))
    .replace(/\s+/g, " ")
    .slice(0, 200);
  note("problem", { message: `${orders.runner} crashed: ${cause}` });
  process.exit(1);
}

// An interrupt reaches the workers and the tests' own processes too, so what is reported after it means nothing.
function silenceOnInterrupt() {
  process.prependOnceListener("SIGINT", () => {
    state.interrupted = true;
    if (!process.listenerCount("SIGINT")) process.exit(130);
  });
}

if (serving) interceptReads();

module.exports = {
  ...{ orders, whole, serving, note, result, enough, supported, namePattern },
  ...{ wanted, reach, serve, deletedFiles, restored, end, crash, silenceOnInterrupt },
};
