// Watches what one test file uses: modules and the parts of them that ran, other files, processes and servers.
// Each file's usage is a line of JSON in the request's folder, which reach.py turns into keys.
const childProcess = require("node:child_process");
const { createHash } = require("node:crypto");
const fs = require("node:fs");
const { syncBuiltinESMExports } = require("node:module");
const net = require("node:net");
const path = require("node:path");
const { fileURLToPath } = require("node:url");
const { findGaps } = require("./gaps.cjs");
const { request, fileId, emit } = require("./request.cjs");
const stopping = require("./stopping.cjs");

// These are taken now, because a test that runs in this process may replace them.
const { openSync, closeSync, readFileSync, writeSync } = fs;
const { stringify } = JSON;

const READERS = ["readFile", "open", "copyFile", "cp", "readdir", "opendir"];

let current = null; // the usage of the test file that is running
const startupFiles = new Set();

/** Returns the id of a file of the project, given by path or URL, or null for any other file. */
function ownId(file) {
  const name = String(file?.href ?? file);
  if (name.includes("/node_modules/") || name.startsWith("node:")) return null;
  const id = fileId(name.startsWith("file:///") ? fileURLToPath(name) : name);
  return id.startsWith("../") || id === ".." ? null : id;
}

const isOwn = (file) => ownId(file) !== null;
const ownIds = (files) => [...new Set([...files].map(ownId))].filter((id) => id !== null);

/** Makes a function tell `observe` of each call. Its properties are kept, since `promisify` looks for one. */
function spy(owner, name, observe) {
  if (!owner[name]) return;
  owner[name] = new Proxy(owner[name], {
    apply(original, self, args) {
      try {
        observe(args, self);
      } catch {
        // Odd arguments must not fail here. The real function is about to accept or refuse them in its own way.
      }
      return Reflect.apply(original, self, args);
    },
  });
}

function watchFiles() {
  const noteRead = ([file]) => {
    const isDescriptor = typeof file === "number";
    if (!isDescriptor) current?.read.add(ownId(file));
  };
  for (const name of READERS) {
    spy(fs, name, noteRead);
    spy(fs, `${name}Sync`, noteRead);
    spy(fs.promises, name, noteRead);
  }
}

function watchProcesses() {
  const noteProcess = () => {
    if (current) current.startedProcess = true;
  };
  spy(childProcess.ChildProcess.prototype, "spawn", noteProcess);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) spy(childProcess, name, noteProcess);
  process.on("worker", (worker) => {
    if (!stopping.isWatchdog(worker)) noteProcess();
  });
}

function watchConnections() {
  const known = new Set(); // the ports and sockets of this process's own servers, and the addresses already reported
  spy(net.Server.prototype, "listen", (_, server) => {
    server.prependOnceListener("listening", () => known.add(server.address()?.port ?? server.address()));
  });
  spy(net.Socket.prototype, "connect", (args, socket) => {
    const [options] = args.flat();
    socket.prependOnceListener("connect", () => {
      const address = socket.remotePort ? `${socket.remoteAddress}:${socket.remotePort}` : (options.path ?? options);
      if (typeof address !== "string" || known.has(address) || known.has(socket.remotePort)) return;
      known.add(address);
      emit("connected", { address });
    });
  });
}

let isWatching = false;

function watch() {
  if (isWatching) return;
  isWatching = true;
  watchFiles();
  watchProcesses();
  watchConnections();
  syncBuiltinESMExports();
}

/** V8's counts of the functions and blocks that run in this thread. */
class Coverage {
  #session = new (require("node:inspector").Session)();

  constructor() {
    this.#session.connect();
    this.#post("Profiler.enable");
    // Without counts V8 reports each function only once. With counts and no blocks it turns its optimizer off.
    this.#post("Profiler.startPreciseCoverage", { callCount: true, detailed: true });
  }

  // A session in the same thread answers before `post` returns.
  #post(method, params) {
    let answer;
    this.#session.post(method, params, (_, result) => (answer = result));
    return answer;
  }

  take() {
    return this.#post("Profiler.takePreciseCoverage")?.result;
  }

  stop() {
    this.#post("Profiler.stopPreciseCoverage");
    this.#session.disconnect();
  }
}

/** What one test file uses, from its construction until `write` or `discard`. */
class Usage {
  read = new Set();
  startedProcess = false;
  #modules = new Map(); // by id: the code that the runner made of it, or null if that is not known
  #coverage = null;

  /** V8 keeps one set of counts, so with `hasOwnCoverage` they are left to the user's command. */
  constructor(file, { hasOwnCoverage, wrapperEnd }) {
    this.file = file;
    this.wrapperEnd = wrapperEnd;
    if (!hasOwnCoverage && !process.env.NODE_V8_COVERAGE && process.features.inspector) this.#coverage = new Coverage();
    current = this;
  }

  /** Notes a module of the test. `compiled` has its `code`, and its `map` or `mapFile` if that is not inline. */
  noteModule(file, compiled = null) {
    const id = ownId(file.split("?")[0]);
    if (id === null) return;
    const isAmbiguous = this.#modules.has(id) && this.#modules.get(id)?.code !== compiled?.code;
    this.#modules.set(id, isAmbiguous ? null : compiled);
  }

  /** Stops watching, and writes what was used. Unless `isComplete`, another run of the file may go further. */
  write({ isComplete }) {
    const scripts = this.#coverage?.take();
    this.discard();
    const scriptsById = new Map();
    for (const script of scripts ?? []) {
      const id = /^(\/|file:)/.test(script.url) ? ownId(script.url.split("?")[0]) : null;
      if (id !== null) scriptsById.set(id, [...(scriptsById.get(id) ?? []), script]);
    }
    const modules = {};
    for (const id of new Set([...this.#modules.keys(), ...scriptsById.keys()])) {
      modules[id] = this.#describe(id, scriptsById.get(id));
    }
    // The runner reads each module too, and that cannot be told from a test's reading it.
    const read = [...this.read].filter((id) => id !== null && !(id in modules));
    const { startedProcess } = this;
    append({ file: fileId(this.file), modules, read, startedProcess, isComplete: isComplete && Boolean(scripts) });
  }

  discard() {
    current = null;
    this.#coverage?.stop();
    this.#coverage = null;
  }

  /** Returns the parts of a module that did not run, with the digest of the text that they refer to. */
  #describe(id, scripts) {
    const compiled = this.#modules.get(id);
    if (!compiled || !scripts) return {};
    try {
      const bytes = readFileSync(path.join(request.root, id));
      const source = { name: path.basename(id), text: bytes.toString() };
      const gaps = findGaps(source, compiled, scripts, this.wrapperEnd);
      return { gaps, digest: createHash("sha1").update(bytes).digest("hex") };
    } catch {
      return {}; // all of it counts as used
    }
  }
}

/** Runs a transformer, whose files and processes are not the test's. */
function unwatched(work) {
  const watched = current;
  current = null;
  try {
    return work();
  } finally {
    current = watched;
  }
}

function append(line) {
  try {
    const descriptor = openSync(path.join(request.folder, "usage"), "a");
    writeSync(descriptor, `${stringify(line)}\n`);
    closeSync(descriptor);
  } catch {
    // The folder is gone or the disk is full. A file without usage counts as reached by everything.
  }
}

/** Notes files that the runner itself uses, such as its config and its global setup. */
function noteStartup(files) {
  for (const file of files) if (typeof file === "string" && path.isAbsolute(file)) startupFiles.add(file);
}

function writeStartup() {
  const ours = (file) => path.dirname(file) === __dirname;
  append({ startup: ownIds([...startupFiles, ...Object.keys(require.cache)].filter((file) => !ours(file))) });
}

module.exports = { Usage, isOwn, watch, unwatched, noteStartup, writeStartup };
