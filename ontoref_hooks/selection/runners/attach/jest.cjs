// Runs jest through its Node API, with the arguments and the config that the user's command gives it.
const { createRequire } = require("node:module");
const path = require("node:path");
const job = require("./job.cjs");

const LISTENER = require.resolve("./jest-listener.cjs");

function forPart(configs) {
  const quiet = { coverage: false, collectCoverage: false, json: false, bail: 0, passWithNoTests: true };
  const noWriting = { ci: true, updateSnapshot: false };
  const options = { ...quiet, ...noWriting, ...job.namePattern(), reporters: [LISTENER], testSequencer: LISTENER };
  if (!job.serving) return options;
  // Only this process serves the earlier text, and the project's cache must not keep it.
  const apart = { runInBand: true, cacheDirectory: path.join(path.dirname(job.orders.journal), "cache") };
  if (!job.deletedFiles.length) return { ...options, ...apart };
  require("./jest-resolver.cjs").projects = configs[0].resolver;
  return { ...options, ...apart, resolver: require.resolve("./jest-resolver.cjs") };
}

// Returning lets jest start as it would have.
exports.main = async (entryPoint, args) => {
  const cli = createRequire(createRequire(entryPoint).resolve("jest-cli"));
  if (args.some((arg) => ["--version", "--listTests", "--showConfig", "--clearCache"].includes(arg))) return;
  if (!job.supported(cli("jest-cli/package.json").version, 29, 30)) return;
  process.env.NODE_ENV ??= "test";
  const parsed = cli("yargs/yargs")(args).options(cli("jest-cli").yargsOptions).parseSync();
  const given = Object.fromEntries(Object.entries(parsed).filter(([name]) => !name.includes("-")));
  const projects = given.projects ?? [process.cwd()];
  job.note("attached");
  const { globalConfig, configs } = await cli("jest-config").readConfigs(given, projects);
  const own = job.whole ? { reporters: [...(globalConfig.reporters ?? ["default"]), LISTENER] } : forPart(configs);
  const { results } = await cli("@jest/core").runCLI({ ...given, ...own, watch: false, watchAll: false }, projects);
  job.end(results.success ? 0 : globalConfig.testFailureExitCode);
};
