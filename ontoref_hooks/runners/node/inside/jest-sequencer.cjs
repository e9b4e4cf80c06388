// Chooses and orders jest's test files. The user's own sequencer still shards them, and orders a run of all of them.
const { pathToFileURL } = require("node:url");
const { state } = require("./jest.cjs");
const { request, inOrder } = require("./request.cjs");
const run = require("./run.cjs");
const stopping = require("./stopping.cjs");

async function load(file) {
  try {
    return require(file);
  } catch (error) {
    if (!/^ERR_REQUIRE_(ESM|ASYNC_MODULE)$/.test(error.code)) throw error;
    return import(pathToFileURL(file).href);
  }
}

module.exports = class Sequencer {
  #options;
  #users;

  constructor(options) {
    this.#options = options;
  }

  async #usersSequencer() {
    const exported = await load(state.usersSequencer);
    this.#users ??= new (exported.default ?? exported)(this.#options);
    return this.#users;
  }

  async shard(tests, options) {
    return (await this.#usersSequencer()).shard(tests, options);
  }

  async sort(tests) {
    if (stopping.isAsked()) run.end();
    // Sorting also gives each file its last duration, by which jest decides whether workers are worth starting.
    const all = await (await this.#usersSequencer()).sort(tests);
    const pathOf = (test) => test.path;
    const chosen = inOrder(all, pathOf);
    run.plan("jest", all.map(pathOf), chosen.map(pathOf));
    state.isComplete = chosen.length === 0;
    return chosen;
  }

  allFailedTests(tests) {
    return this.#users.allFailedTests(tests);
  }

  cacheResults(tests, results) {
    if (request.asWritten && !stopping.isAsked()) this.#users.cacheResults(tests, results);
  }
};
