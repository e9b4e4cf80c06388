// Changes what `require` returns for a few of jest's own modules. The same could be done through the project's config,
// but jest keys its transform cache by that config, so the user's warm cache would be lost.
const Module = require("node:module");

const replacers = [];
const load = Module._load;

Module._load = function (request, ...rest) {
  const exported = load.call(this, request, ...rest);
  const replacer = replacers.find(({ matches }) => matches(request));
  if (!replacer) return exported;
  if (!replacer.results.has(exported)) replacer.results.set(exported, replacer.replace(exported));
  return replacer.results.get(exported);
};

/** Replaces a whole module, for each request that `matches`. */
function replaceModule(matches, replace) {
  replacers.push({ matches, replace, results: new WeakMap() });
}

/** Replaces some exports of a package with those that `overrides` makes from the real ones. */
function adapt(name, overrides) {
  replaceModule(
    (request) => request === name,
    (real) =>
      Object.defineProperties(
        {},
        { ...Object.getOwnPropertyDescriptors(real), ...Object.getOwnPropertyDescriptors(overrides(real)) },
      ),
  );
}

module.exports = { adapt, replaceModule };
