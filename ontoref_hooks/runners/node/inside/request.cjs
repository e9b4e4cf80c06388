// The hook's request, and the events that answer it. suites/events.py describes those.
const path = require("node:path");
const { stripVTControlCharacters } = require("node:util");

// These are taken now, because a test that runs in this process may replace them.
const { openSync, readFileSync, writeSync } = require("node:fs");
const { stringify } = JSON;
const now = performance.now.bind(performance);

const LONGEST_MESSAGE = 4000; // characters, as is the next
const LONGEST_PROBLEM = 300;
const FOREIGN_FRAME = /^\s+at .*(node_modules|node:|<anonymous>\)|runners\/node\/inside)/;
const MISSING_NAME = new RegExp(
  [
    "Cannot find (module|package)",
    "Could not locate module",
    "Failed to (load url|resolve import)",
    "does not provide an export named",
    "export is defined on the .* mock",
    "is not (defined|a function|a constructor)",
    "(Property|property) .*does not exist",
    "Element type is invalid: .* got: undefined",
    "TS(2304|2305|2307|2339|2353|2551|2552|2554|2555|2614|2724)\\b",
  ].join("|"),
);

/** The fields of the file that runner.py writes, once `open` has been called. */
const request = {};
let events;
let ranks, wholeFiles, namedTests, skippedTests, recordedFiles;

function open(folder) {
  if (request.folder) return;
  Object.assign(request, JSON.parse(readFileSync(path.join(folder, "request.json"), "utf8")), { folder });
  // A task runner would cache a partial run as a pass of the whole suite.
  if (process.env.TURBO_HASH || process.env.NX_TASK_HASH) {
    Object.assign(request, { asWritten: true, targets: null, skip: [] });
  }
  events = openSync(path.join(folder, "events"), "a");
  const targets = request.targets ?? [];
  ranks = new Map([...new Set(targets.map(fileOf))].map((file, rank) => [file, rank]));
  wholeFiles = new Set(targets.filter((target) => target === fileOf(target)));
  namedTests = new Set(targets);
  skippedTests = new Set(request.skip);
  recordedFiles = new Set(request.recorded);
}

const fileOf = (id) => id.split("::", 1)[0];
const fileId = (file) => path.relative(request.root, file);
const testId = (file, names) => wellFormed(`${fileId(file)}::${names.join(" > ")}`);

// Half of a surrogate pair cannot be written as UTF-8.
const wellFormed = (text) => Buffer.from(text).toString();

function isWanted(id) {
  if (skippedTests.has(id)) return false;
  return !request.targets || wholeFiles.has(fileOf(id)) || namedTests.has(id);
}

let recordingSince = null; // in milliseconds, by the clock of this process

/**
 * Tells whether to record a test file's reach. Under V8's coverage jest compiles every package anew for each file, so a
 * turn records only the first few files of each worker.
 */
function isToRecord(file) {
  if (request.repeatable || recordedFiles.has(fileId(file))) return false;
  if (request.recordSeconds === null) return true;
  recordingSince ??= now();
  return now() - recordingSince < 1000 * request.recordSeconds;
}

/** Returns those of the runner's test files that the request names, in the request's order. */
function inOrder(tests, pathOf) {
  if (!request.targets) return tests;
  const rank = (test) => ranks.get(fileId(pathOf(test)));
  return tests.filter((test) => rank(test) !== undefined).sort((a, b) => rank(a) - rank(b));
}

function emit(event, fields = {}) {
  writeSync(events, `${stringify({ event, ...fields })}\n`);
}

function emitProblem(message) {
  const oneLine = stripVTControlCharacters(message).replace(/\s+/g, " ");
  emit("problem", { message: wellFormed(oneLine.slice(0, LONGEST_PROBLEM)) });
}

/** Writes a result. A `failure` is `{ text, isAssertion }`: the text of all errors, and the kind of the first. */
function emitResult(id, status, milliseconds, failure) {
  const seconds = (milliseconds ?? 0) / 1000;
  if (status !== "failed") return emit("result", { id, status, seconds });
  const lines = stripVTControlCharacters(failure.text).split("\n");
  const relevant = lines.filter((line) => line.trim() && !FOREIGN_FRAME.test(line));
  const message = wellFormed(relevant.join("\n").slice(0, LONGEST_MESSAGE));
  emit("result", { id, status, seconds, message, cause: causeOf(message, failure.isAssertion) });
}

function causeOf(message, isAssertion) {
  if (isAssertion) return "assertion";
  return MISSING_NAME.test(message.split("\n", 3).join("\n")) ? "missing-name" : "other";
}

module.exports = {
  request,
  open,
  fileOf,
  fileId,
  testId,
  isWanted,
  isToRecord,
  inOrder,
  emit,
  emitProblem,
  emitResult,
};
