// Loaded into every Node.js process of the user's command. It does nothing until a process turns out to be the runner.
const fs = require("node:fs");
const Module = require("node:module");
const { isMainThread } = require("node:worker_threads");

function waitForJest(folder) {
  const { adapt } = require("./modules.cjs");
  adapt("@jest/core", (core) => ({
    runCLI: (argv, projects) => require("./jest.cjs").runCLI(core, folder, argv, projects),
  }));
  adapt("jest-config", (config) => ({
    readConfigs: (...args) => require("./jest.cjs").readConfigs(config, args),
  }));
}

function isVitest(script) {
  try {
    return fs.realpathSync(script).endsWith("/vitest/vitest.mjs");
  } catch {
    return false;
  }
}

function replaceVitest(folder) {
  const vitest = require("./vitest.cjs");
  if (!vitest.attach(folder)) return;
  // Going through the real runMain keeps the user's own --import and --loader flags at work.
  const { runMain } = Module;
  Module.runMain = () => runMain(require.resolve("./vitest-main.cjs"));
}

const { ONTOREF_NODE_FOLDER: folder, ONTOREF_NODE_RUNNER: runner } = process.env;
if (folder && isMainThread) {
  if (runner === "jest") waitForJest(folder);
  else if (isVitest(process.argv[1])) replaceVitest(folder);
}
