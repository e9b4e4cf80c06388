// Loaded into every Node.js process of the command. In the runner's own, it takes the place of the entry point.
import { readFileSync, realpathSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

const ENTRY_POINTS = { vitest: /\/vitest\/vitest\.mjs$/, jest: /\/jest(-cli)?\/bin\/jest\.js$/ };
const given = process.env.ONTOREF_HOOK_ORDERS;

function entryPoint() {
  try {
    return realpathSync(process.argv[1]);
  } catch {
    return "";
  }
}

if (given && isMainThread) {
  const { runner } = JSON.parse(readFileSync(given, "utf8"));
  if (ENTRY_POINTS[runner].test(entryPoint())) {
    const { main } = await import(`./${runner}.cjs`);
    const { default: job } = await import("./job.cjs");
    delete process.env.ONTOREF_HOOK_ORDERS; // a runner that a test starts is the test's own affair
    await main(entryPoint(), process.argv.slice(2)).catch(job.crash);
  }
}
