// Reports the end of each of jest's test files.
const { state } = require("./jest.cjs");
const { testId } = require("./request.cjs");
const run = require("./run.cjs");
const stopping = require("./stopping.cjs");

function resultOf(file, { ancestorTitles, title, status, duration, failureMessages, failureDetails }) {
  return {
    id: testId(file, [...ancestorTitles, title]),
    status: ["passed", "failed"].includes(status) ? status : "skipped",
    milliseconds: duration,
    failure: { text: failureMessages.join("\n"), isAssertion: Boolean(failureDetails?.[0]?.matcherResult) },
  };
}

function failureOf({ testExecError, failureMessage }) {
  if (!testExecError) return undefined;
  const text = failureMessage || testExecError.message || "";
  // A heading comes first, and before a syntax error a page of general advice.
  return { text: text.replace(/^.*?Test suite failed to run/s, "").replace(/^.*?Details:(?=.*SyntaxError)/s, "") };
}

module.exports = class Reporter {
  // An error here makes jest pass over the file. Its own `bail` would exit before the global teardown.
  onTestFileStart() {
    if (stopping.isAsked()) throw stopping.stopped();
  }

  onTestFileResult({ path }, outcome) {
    const results = outcome.testResults.map((result) => resultOf(path, result));
    run.endFile(path, { results, milliseconds: outcome.perfStats?.runtime, failure: failureOf(outcome) });
  }

  onRunComplete() {
    state.isComplete = true;
  }
};
