// Reads vitest's tree of suites and tests, which has the same shape in its workers and in its main process.
const { stripVTControlCharacters } = require("node:util");

const testsIn = (suite) => suite.tasks.flatMap((task) => (task.tasks ? testsIn(task) : [task]));

function namesOf(task) {
  return task.suite ? [...namesOf(task.suite), task.name] : [task.name];
}

function statusOf({ result, fails }) {
  if (result?.state === "fail") return "failed";
  return result?.state === "pass" && !fails ? "passed" : "skipped";
}

function textOf({ name = "Error", message, diff, stack, cause }) {
  const differences = stripVTControlCharacters(diff ?? "").match(/^[-+] (?!Expected$|Received$).*/gm) ?? [];
  const frames = String(stack).match(/^\s+at .*/gm) ?? [];
  const lines = [`${name}: ${message}`, ...differences, ...frames];
  if (cause?.message) lines.push(`Caused by: ${cause.message}`);
  return lines.join("\n");
}

function failureOf(errors = []) {
  const isAssertion = /Assertion/.test(errors[0]?.name) || /^Snapshot .* mismatched/s.test(errors[0]?.message);
  return { text: errors.map(textOf).join("\n"), isAssertion: isAssertion || errors[0]?.diff !== undefined };
}

module.exports = { testsIn, namesOf, statusOf, failureOf };
