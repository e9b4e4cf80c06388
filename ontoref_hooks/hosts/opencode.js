// Written by `ontoref-hook install --host opencode`, which replaces the whole file.
// It hands OpenCode's events to the commands below, in the shape that Claude Code's hooks get.
import { spawn } from "node:child_process"

const settings = {}

// These outlive one instance of the plugin: `opencode run` makes another for the repair after a block.
const parents = new Map() // a subagent's session is part of its parent's
const started = new Set()
const turns = new Map() // by session: who is at work, and what it has said last
const stops = new Set()

const top = (session) => (parents.has(session) ? top(parents.get(session)) : session)

function run({ command, timeout }, event) {
  return new Promise((resolve) => {
    const hook = spawn("/bin/sh", ["-c", command], { stdio: ["pipe", "pipe", "ignore"], timeout: timeout * 1000 })
    let printed = ""
    hook.stdout.setEncoding("utf8").on("data", (text) => (printed += text))
    hook.on("error", () => resolve("")).on("close", () => resolve(printed))
    hook.stdin.on("error", () => {}).end(JSON.stringify(event))
  })
    .then(JSON.parse)
    .catch(() => ({})) // a fault of the hook must not trap the agent
}

export const OntorefHooks = async ({ client, directory }) => {
  const headless = process.argv.includes("run")

  function tell(message) {
    if (headless) console.error(message)
    else client.tui.showToast({ body: { message, variant: "warning" } }).catch(() => {})
  }

  async function send(name, session, fields) {
    const [handler] = settings.hooks[name]
    if (handler.matcher && !new RegExp(`^(${handler.matcher})$`).test(fields.tool_name)) return {}
    const common = { hook_event_name: name, session_id: top(session), cwd: directory }
    const reply = await run(handler, { ...common, ...(parents.has(session) && { agent_id: session }), ...fields })
    if (reply.systemMessage) tell(reply.systemMessage)
    return { ...reply, ...reply.hookSpecificOutput }
  }

  async function stop(session) {
    const turn = turns.get(session)
    if (!turns.delete(session)) return
    const reply = await send("Stop", session, { last_assistant_message: turn.said })
    if (reply.decision !== "block" || turns.has(session)) return
    if (headless) tell(reply.reason)
    const body = { agent: turn.agent, model: turn.model, parts: [{ type: "text", text: reply.reason }] }
    await client.session.prompt({ path: { id: session }, body })
    await stop(session)
  }

  const call = ({ tool, callID }, args) => ({ tool_name: tool, tool_use_id: callID, tool_input: args })

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      if (parents.has(sessionID)) return
      turns.set(sessionID, { agent: message.agent, model: message.model })
      const replies = started.has(sessionID) ? [] : [await send("SessionStart", sessionID, {})]
      started.add(sessionID)
      const prompt = parts.map((part) => part.text ?? "").join("\n")
      replies.push(await send("UserPromptSubmit", sessionID, { prompt }))
      const text = replies.flatMap((reply) => reply.additionalContext ?? []).join("\n")
      const id = `prt_${message.id.slice(4)}`
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true })
    },
    "tool.execute.before": async (input, { args }) => {
      const reply = await send("PreToolUse", input.sessionID, call(input, args))
      if (reply.permissionDecision === "deny") throw new Error(reply.permissionDecisionReason)
    },
    "tool.execute.after": async (input, result) => {
      const fields = { ...call(input, input.args), exit_code: result?.metadata?.exit }
      const reply = await send("PostToolUse", input.sessionID, fields)
      if (reply.additionalContext && result) result.output += `\n\n${reply.additionalContext}`
    },
    "experimental.text.complete": async ({ sessionID }, { text }) => {
      if (turns.has(sessionID)) turns.get(sessionID).said = text
    },
    event: async ({ event: { type, properties } }) => {
      if (type === "session.created" && properties.info.parentID) {
        parents.set(properties.info.id, properties.info.parentID)
      } else if (type === "session.error" && properties.error?.name !== "ContextOverflowError") {
        turns.delete(properties.sessionID) // an interrupt or a failure is no Stop: a block would start the agent again
      } else if (type === "session.idle") {
        const stopping = stop(properties.sessionID).catch((error) => tell(`[internal-error] ${error}`))
        stops.add(stopping)
        stopping.then(() => stops.delete(stopping))
      }
    },
    // `opencode run` exits as soon as its session is idle. Whoever leaves the screen wants no more work done.
    dispose: async () => {
      while (headless && stops.size) await Promise.all(stops)
    },
  }
}
