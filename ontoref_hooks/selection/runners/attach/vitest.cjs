// Runs vitest through its Node API, with the arguments and the config that the user's command gives it.
const { createRequire } = require("node:module");
const { availableParallelism } = require("node:os");
const path = require("node:path");
const { pathToFileURL } = require("node:url");
const { stripVTControlCharacters } = require("node:util");
const job = require("./job.cjs");

function describe(errors) {
  const differing = (diff = "") => stripVTControlCharacters(diff).match(/^[-+] (?!Expected$|Received$).*/gm) ?? [];
  return errors.flatMap(({ name, message, diff }) => [`${name}: ${message}`, ...differing(diff)]).join("\n");
}

// A partial run writes no snapshot, and vitest fails a test for one that is missing or left over.
const isAboutWriting = ({ message = "", expected }) =>
  !job.whole &&
  (message.startsWith("Obsolete snapshots") ||
    (/^Snapshot .* mismatched/s.test(message) && [undefined, "undefined"].includes(expected)));

class Reporter {
  stopping = false;
  ended = new Set();

  onInit(vitest) {
    this.vitest = vitest;
  }

  onTestRunStart(specifications) {
    if (job.whole) for (const { moduleId } of specifications) job.note("due", { file: moduleId });
  }

  onTestCaseResult(test) {
    const { state, errors = [] } = test.result();
    if (this.stopping || state === "pending") return;
    const status = state === "failed" && errors.length && errors.every(isAboutWriting) ? "skipped" : state;
    const message = status === "failed" ? describe(errors) : "";
    job.result(test.module.moduleId, test.fullName, status, test.diagnostic()?.duration, message);
  }

  // To vitest 3, a module that does not load never ends.
  onTestModuleCollected(module) {
    if (module.errors().length) this.onTestModuleEnd(module);
  }

  onTestModuleEnd(module) {
    if (this.stopping || this.ended.has(module.id)) return;
    this.ended.add(module.id);
    const errors = [module, ...module.children.allSuites()].flatMap((suite) => suite.errors());
    const faults = errors.filter((error) => !isAboutWriting(error));
    if (faults.length) job.result(module.moduleId, "", "failed", 0, describe(faults));
    if (module.state() !== "pending" && module.state() !== "queued") job.note("finished", { file: module.moduleId });
    this.stopping = job.enough();
    if (this.stopping) this.vitest.cancelCurrentRun("test-failure");
  }

  onTestRunEnd(_modules, errors) {
    if (this.stopping || this.vitest.config.dangerouslyIgnoreUnhandledErrors) return;
    for (const error of errors) {
      if (error.VITEST_TEST_PATH) job.result(error.VITEST_TEST_PATH, "", "failed", 0, describe([error]));
      else job.note("problem", { message: `vitest failed outside its tests: ${String(error.message).split("\n")[0]}` });
    }
  }
}

class InOrder {
  shard = (specifications) => specifications;
  sort = (specifications) => specifications;
}

const deletedModules = {
  name: "ontoref-hooks:deleted-modules",
  enforce: "pre",
  configResolved({ root }) {
    deletedModules.root = root;
  },
  // Vite asks again for what it has resolved, by its address under the root.
  resolveId: (request, importer) =>
    job.restored(request, path.dirname(importer ?? ".")) ?? job.restored(`.${request}`, deletedModules.root),
};

function reachOf({ vite, config }) {
  const fileOf = (url) =>
    url.startsWith("/@fs/") ? url.slice(4) : url.startsWith("/") ? path.join(vite.config.root, url) : url;
  const importsOf = async (file) => {
    try {
      const { deps = [], dynamicDeps = [] } = (await vite.transformRequest(file, { ssr: true })) ?? {};
      return [...deps, ...dynamicDeps].map((url) => fileOf(url.split("?")[0]));
    } catch {
      return job.orders.changed; // what it imports is unknown
    }
  };
  const reaches = job.reach(importsOf);
  const common = [config.setupFiles, config.globalSetup, vite.config.configFileDependencies].flat();
  return (file) => reaches([file, ...common.filter(Boolean)]);
}

async function runWhole(api, filter, options) {
  const reporting = {
    name: "ontoref-hooks",
    configureVitest: ({ vitest }) => vitest.config.reporters.push(new Reporter()),
  };
  await api.startVitest("test", filter, options, { plugins: [reporting] });
}

async function runPart(api, filter, options) {
  Object.assign(process.env, { TEST: "true", VITEST: "true", NODE_ENV: process.env.NODE_ENV ?? "test" });
  const reporter = new Reporter();
  const own = {
    reporter: undefined,
    reporters: [reporter],
    coverage: { enabled: false },
    bail: 0,
    cache: false,
    fsModuleCache: false,
  };
  const vitest = await api.createVitest(
    "test",
    { ...options, ...own, ...job.namePattern() },
    { plugins: [deletedModules] },
  );
  vitest.config.sequence.sequencer = InOrder;
  for (const { config } of [vitest, ...vitest.projects]) {
    config.snapshotOptions.updateSnapshot = "none";
    if (config.experimental) config.experimental.fsModuleCache = false; // its place in vitest 4
  }
  job.serve();
  await (vitest.standalone ?? vitest.init).call(vitest);

  const listed = (await vitest.getRelevantTestSpecifications(filter)).filter(({ pool }) => pool !== "typescript");
  const gone = job.deletedFiles.filter((file) => job.orders.files.includes(file));
  const all = [...listed, ...gone.map((file) => vitest.projects[0].createSpecification(file))];
  const candidates = job.wanted(all, ({ moduleId }) => moduleId);

  // In waves, since following every import takes seconds in a large project, and the best files should not wait.
  const reaches = new Map(vitest.projects.map((project) => [project, reachOf(project)]));
  for (let size = availableParallelism(); candidates.length && !job.enough(); size *= 4) {
    const wave = [];
    for (const candidate of candidates.splice(0, size)) {
      if (await reaches.get(candidate.project)(candidate.moduleId)) wave.push(candidate);
      else job.note("unreached", { file: candidate.moduleId });
    }
    if (wave.length) await vitest.runTestSpecifications(wave);
  }
  await vitest.close();
}

// Returning lets vitest start as it would have.
exports.main = async (entryPoint, args) => {
  const theirs = createRequire(entryPoint);
  if (["bench", "list", "init"].includes(args[0]) || args.includes("--version")) return;
  if (!job.supported(theirs("./package.json").version, 3, 5)) return;
  const api = await import(pathToFileURL(theirs.resolve("vitest/node")).href);
  const { filter, options } = api.parseCLI(["vitest", ...args]);
  const { exclude, ...others } = options;
  job.note("attached");
  job.silenceOnInterrupt(); // vitest outlives one for a moment, where jest dies at once
  const once = { ...others, ...(exclude && { cliExclude: [exclude].flat() }), run: true, watch: false };
  await (job.whole ? runWhole : runPart)(api, filter.map(path.normalize), once);
  job.end(process.exitCode ?? 0);
};
