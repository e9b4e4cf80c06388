// Decides which of a file's tests run, when the request names only some of them.
const { request, fileOf, isWanted } = require("./request.cjs");

const now = performance.now.bind(performance);
const TIME_FOR_EARLIER_TESTS = 1000; // milliseconds

const groupOf = (id) => id.slice(0, Math.max(id.lastIndexOf(" > "), 0));

/**
 * A test may depend on those before it, and a proof must not take that for an old failure. So in a proof the earlier
 * tests of its own `describe` run too, and other earlier ones for as long as that is cheap.
 */
class Selection {
  #required;
  #earlier = new Set();
  #began = now();

  /** `ids` are all the tests of the file, in order. */
  constructor(file, ids) {
    this.#required = new Set(ids.filter(isWanted));
    if (!request.repeatable) return;
    const named = request.targets?.filter((target) => target !== file && fileOf(target) === file) ?? [];
    const skipped = new Set(request.skip);
    const allowed = ids.filter((id) => !skipped.has(id));
    // The same test may have another name in this run.
    if (named.some((target) => !ids.includes(target))) this.#required = new Set(allowed);
    const groups = new Set();
    for (const id of allowed.reverse()) {
      if (this.#required.has(id)) groups.add(groupOf(id));
      else if (groups.has(groupOf(id))) this.#required.add(id);
      else if (groups.size) this.#earlier.add(id);
    }
  }

  /** Tells whether a test is to run, if it is about to start. */
  has(id) {
    return this.#required.has(id) || (this.#earlier.has(id) && now() - this.#began < TIME_FOR_EARLIER_TESTS);
  }
}

module.exports = { Selection };
