// Stands in for the module that jest's test workers run, to attach to each of them first.
const { open } = require("./request.cjs");

let real;

exports.setup = (folder, script, ...args) => {
  open(folder);
  require("./jest-file.cjs").install();
  real = require(script);
  return real.setup(...args);
};

exports.worker = (...args) => real.worker(...args);
