// A thread that ends a synchronous endless loop in the thread that runs the tests, once the run is asked to stop.
//
// That thread counts up `heartbeat` while its event loop turns. `breakable` is above zero while it runs a test or a
// setup, and `shielded` while it runs something that must not be cut short. It finds `terminated` set afterwards.
const { existsSync } = require("node:fs");
const path = require("node:path");
const { workerData } = require("node:worker_threads");

const { folder, grace, threadId, breakable, shielded, heartbeat, terminated } = workerData;
const POLL = 200; // milliseconds, as is the next
const LONGEST_SILENCE = 500;

const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
const mayTerminate = () => Atomics.load(breakable, 0) > 0 && Atomics.load(shielded, 0) === 0;

/** Connects to the debugger of the tests' thread, and returns a function that sends it a command. */
async function connect(onPause) {
  const session = new (require("node:inspector").Session)();
  session.connectToMainThread();
  if (threadId === 0) {
    session.on("Debugger.paused", onPause);
    return (method, params) => session.post(method, params);
  }
  const sessionId = await new Promise((resolve) => {
    session.on("NodeWorker.attachedToWorker", ({ params }) => {
      if (params.workerInfo.title.match(/\d+/)?.[0] === String(threadId)) resolve(params.sessionId);
    });
    session.post("NodeWorker.enable", { waitForDebuggerOnStart: false });
  });
  session.on("NodeWorker.receivedMessageFromWorker", ({ params }) => {
    if (JSON.parse(params.message).method === "Debugger.paused") onPause();
  });
  let id = 0;
  return (method, params) => {
    const message = JSON.stringify({ id: ++id, method, params });
    session.post("NodeWorker.sendMessageToWorker", { sessionId, message });
  };
}

async function main() {
  while (existsSync(folder) && !existsSync(path.join(folder, "stop"))) await sleep(POLL);
  await sleep(grace - LONGEST_SILENCE);
  let send;
  // The thread is paused first, so that it cannot move on to a teardown between the decision and the termination.
  const onPause = () => {
    const terminateOnResume = mayTerminate();
    if (terminateOnResume) Atomics.store(terminated, 0, 1);
    send("Debugger.resume", { terminateOnResume });
  };
  for (;;) {
    const before = Atomics.load(heartbeat, 0);
    await sleep(LONGEST_SILENCE);
    if (Atomics.load(heartbeat, 0) !== before || !mayTerminate()) continue;
    send ??= await connect(onPause);
    send("Debugger.enable");
    send("Debugger.pause");
  }
}

// An inspector session does not keep a thread alive while it waits for an answer.
setInterval(() => {}, 60_000);
main();
