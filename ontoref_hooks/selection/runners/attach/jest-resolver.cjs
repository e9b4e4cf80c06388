// Finds a module that the turn deleted. `projects` is the path of the project's own resolver, if it has one.
const job = require("./job.cjs");

exports.sync = (request, options) => {
  const theirs = exports.projects ? require(exports.projects) : options.defaultResolver;
  return job.restored(request, options.basedir) ?? (theirs.sync ?? theirs)(request, options);
};
