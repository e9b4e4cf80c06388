// Runs vitest through its Node API, with the arguments and the config that the user's command gives it.
const fs = require("node:fs");
const { createRequire } = require("node:module");
const os = require("node:os");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { request, inOrder } = require("./request.cjs");
const run = require("./run.cjs");
const stopping = require("./stopping.cjs");
const usage = require("./usage.cjs");
const { reporterFor } = require("./vitest-reporter.cjs");

const OTHER_COMMANDS = ["bench", "list", "init", "doctor", "complete"];
const NO_TEST_RUN = /^(-v|-h|--(version|help|merge-?reports|clear-?cache|list-?tags|standalone))(=|$)/i;

const fromVitest = () => createRequire(fs.realpathSync(process.argv[1]));
let isVersion2 = false; // known once `attach` has run
const viteOf = (project) => (isVersion2 ? project.server : project.vite);

/** Tells whether this process is a test run of a known version, which `main` is then to carry out. */
function attach(folder) {
  const args = process.argv.slice(2);
  if (OTHER_COMMANDS.includes(args[0]) || args.some((arg) => NO_TEST_RUN.test(arg))) return false;
  const { version } = fromVitest()("./package.json");
  isVersion2 = version.startsWith("2.");
  return run.attach(folder, { name: "vitest", version, oldest: 2.1, newest: 5 });
}

/** A sequencer for vitest that keeps the files in the order in which it gets them. */
class InOrder {
  shard = (specifications) => specifications;
  sort = (specifications) => specifications;
}

/** Writes the module that gives the workers vitest's own test runner, extended by vitest-file.cjs. */
function writeRunnerModule() {
  const { exports } = fromVitest()("./package.json");
  const urlOf = (file) => JSON.stringify(pathToFileURL(fromVitest().resolve(file)).href);
  const hasTestRunner = !exports["./runners"] || /^4\.[1-9]/.test(fromVitest()("./package.json").version);
  const imports = hasTestRunner
    ? [
        `import { TestRunner } from ${urlOf("./dist/index.js")};`,
        "const { getTestFn: getFn, getSuiteHooks: getHooks } = TestRunner;",
      ]
    : [
        `import { VitestTestRunner as TestRunner } from ${urlOf("./dist/runners.js")};`,
        `import { getFn, getHooks } from ${urlOf("./dist/suite.js")};`,
      ];
  const lines = [
    'import { createRequire } from "node:module";',
    ...imports,
    `const { extend } = createRequire(${JSON.stringify(__filename)})("./vitest-file.cjs");`,
    `export default extend(TestRunner, { getFn, getHooks }, ${JSON.stringify(request.folder)});`,
  ];
  // Vite leaves what lies under node_modules to Node, and would refuse to serve another file outside the project.
  const file = path.join(request.folder, "node_modules", `runner-${process.pid}.mjs`);
  fs.mkdirSync(path.dirname(file), { recursive: true });
  fs.writeFileSync(file, lines.join("\n"));
  return file;
}

function adjustProjects(vitest) {
  const runner = writeRunnerModule();
  let canHoldBackSnapshots = true;
  for (const project of vitest.projects) {
    const { config } = project;
    const vite = viteOf(project);
    usage.noteStartup([vite.config.configFile, ...vite.config.configFileDependencies, config.runner]);
    if (config.runner || config.browser?.enabled) {
      canHoldBackSnapshots = false;
      continue;
    }
    config.runner = runner;
    vite.config.server.fs.allow.push(request.folder);
  }
  if (request.asWritten) return;
  for (const { config } of [vitest, ...vitest.projects]) {
    // A new snapshot passes as it does for the user, and vitest-file.cjs keeps it from being saved.
    const acceptsNewSnapshots = canHoldBackSnapshots && config.snapshotOptions.updateSnapshot !== "none";
    config.snapshotOptions.updateSnapshot = acceptsNewSnapshots ? "new" : "none";
    config.bail = 0;
    config.sequence.shuffle = false;
    if (request.repeatable) config.sequence.seed = 1;
  }
  if (request.everyCore) vitest.config.maxWorkers ??= os.availableParallelism();
}

/** Makes vitest run the files that the request names, in the request's order. */
function chooseFiles(vitest) {
  const { config } = vitest;
  const finder = isVersion2 ? vitest : vitest.specifications;
  const method = isVersion2 ? "filterTestsBySource" : "getRelevantTestSpecifications";
  const findAll = finder[method].bind(finder);
  const pathOf = (specification) => specification.moduleId;
  finder[method] = async (filters) => {
    let all = await findAll(filters);
    if (stopping.isAsked()) run.end();
    if (request.targets) {
      if (config.shard) all = await new config.sequence.sequencer(vitest).shard(all);
      config.shard = undefined;
      config.sequence.sequencer = InOrder;
    }
    const chosen = inOrder(all, pathOf);
    run.plan("vitest", all.map(pathOf), chosen.map(pathOf));
    return chosen;
  };
}

function optionsFrom(filters, { exclude, ...given }) {
  const options = { ...given, run: true, watch: false };
  if (exclude) options.cliExclude = [exclude].flat();
  if (filters.some((filter) => filter.includes(":"))) options.includeTaskLocation ??= true;
  if (typeof options.typecheck?.only === "boolean") options.typecheck.enabled ??= true;
  if (request.asWritten) return options;
  return { ...options, reporter: undefined, reporters: [{}], coverage: { enabled: false }, cache: false, ui: false };
}

async function tearDownWithoutWorkers(vitest) {
  vitest.runningPromise = undefined;
  vitest.pool = undefined;
  await vitest.close();
  run.end();
}

async function runTests() {
  const api = await import(pathToFileURL(fromVitest().resolve("vitest/node")).href);
  const { filter, options } = api.parseCLI(["vitest", ...process.argv.slice(2)]);
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  const vitest = await run.withEveryCore(() => api.createVitest("test", optionsFrom(filter, options)));
  if (!request.asWritten) vitest.reporters.length = 0;
  vitest.reporters.push(reporterFor(vitest, { isVersion2 }));
  adjustProjects(vitest);
  chooseFiles(vitest);
  for (const project of [vitest, ...vitest.projects]) {
    usage.noteStartup([project.config.globalSetup, viteOf(project).config.configFileDependencies].flat());
  }
  stopping.whenAsked({
    stop: () => vitest.cancelCurrentRun("keyboard-input"),
    giveUp: () => tearDownWithoutWorkers(vitest),
  });
  try {
    await vitest.start(filter.map(path.normalize));
  } catch (error) {
    if (error.code !== "VITEST_FILES_NOT_FOUND") throw error;
  } finally {
    await vitest.close();
  }
  run.end();
  await vitest.exit();
}

function main() {
  runTests().catch((error) => {
    console.error(error);
    run.emitCrash("vitest", error);
    process.exit(1);
  });
}

module.exports = { attach, main };
