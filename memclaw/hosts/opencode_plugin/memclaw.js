// Hands OpenCode's events to `memclaw hook opencode`, which makes every decision.
// `memclaw install opencode` overwrites this file, and writes memclaw.json beside it.
import { execFile } from "node:child_process";
import { readFile } from "node:fs/promises";

const DEFAULT_TIMEOUT_MS = 10_000;
const MAX_MESSAGES = 200;
const MAX_PROMPT_MESSAGES = 60;
const TOOL_INPUT_KEYS = ["filePath", "command", "patchText"];

// OpenCode takes every export for a plugin, so this is the only one.
export const Memclaw = async ({ client }) => {
  const saved = await readFile(new URL("memclaw.json", import.meta.url), "utf8");
  const { command, mcp, timeoutMs = DEFAULT_TIMEOUT_MS } = JSON.parse(saved.trim());
  const snapshots = new Map();
  const queues = new Map();

  const warn = (text) =>
    client.app
      .log({ body: { service: "memclaw", level: "warn", message: `memclaw: ${text}` } })
      .catch(() => {});

  async function send(event, id, readMessages) {
    const [session, messages] = await Promise.all([
      client.session.get({ path: { id }, throwOnError: true }),
      readMessages(),
    ]);
    const isRun = process.argv[2] === "run";
    const request = { event, session: session.data, isRun, messages: messages.map(slimMessage) };
    return run(command, JSON.stringify(request), timeoutMs);
  }

  // A session's events go in order, and one that fails is only logged.
  function tell(event, id, readMessages = () => []) {
    const told = Promise.resolve(queues.get(id))
      .then(() => send(event, id, readMessages))
      .catch((error) => {
        warn(`${event} was skipped: ${error?.message}`);
        return {};
      })
      .finally(() => queues.get(id) === told && queues.delete(id));
    queues.set(id, told);
    return told;
  }

  async function latest(id, limit) {
    const request = { path: { id }, query: { limit }, throwOnError: true };
    return (await client.session.messages(request)).data;
  }

  async function wholeRun(id) {
    const messages = await latest(id, MAX_MESSAGES);
    return messages.some(({ info }) => info.role === "user") ? messages : latest(id);
  }

  return {
    async config(config) {
      // What the user has written under this name counts for more.
      if (!mcp || config.mcp?.memclaw?.type) return;
      const server = { type: "local", command: [...command, "mcp"], ...config.mcp?.memclaw };
      config.mcp = { ...config.mcp, memclaw: server };
    },

    // A command arrives as its template, which the user did not say.
    async "command.execute.before"(input, { parts }) {
      const text = parts.find((part) => part.type === "text");
      const typed = input.arguments?.trim() ? `/${input.command} ${input.arguments}` : "";
      if (text) text.metadata = { ...text.metadata, memclawTyped: typed };
    },

    async "chat.message"({ sessionID }, { message, parts }) {
      const reply = await tell("prompt", sessionID, async () => [
        ...(await latest(sessionID, MAX_PROMPT_MESSAGES)),
        { info: message, parts },
      ]);
      snapshots.set(sessionID, reply.snapshot ?? snapshots.get(sessionID) ?? "");
      if (reply.context && parts.length) {
        // Parts are read back in the order of their ids.
        const place = { id: `${parts.at(-1).id}m`, sessionID, messageID: message.id };
        parts.push({ ...place, type: "text", text: reply.context, synthetic: true });
      }
      if (reply.warning) {
        warn(reply.warning);
        const body = { title: "memclaw", message: reply.warning, variant: "warning" };
        client.tui.showToast({ body }).catch(() => {});
      }
    },

    async "experimental.chat.system.transform"({ sessionID }, { system }) {
      if (!sessionID) return;
      if (!snapshots.has(sessionID)) {
        snapshots.set(sessionID, (await tell("snapshot", sessionID)).snapshot ?? "");
      }
      const snapshot = snapshots.get(sessionID);
      // Joined, since some models refuse a second system message.
      if (snapshot) system.push([...system.splice(-1), snapshot].join("\n\n"));
    },

    async event({ event: { type, properties } }) {
      const id = properties?.sessionID;
      if (type === "session.idle") await tell("idle", id, () => wholeRun(id));
      if (type === "session.compacted") {
        snapshots.delete(id);
        await tell("compacted", id, () => wholeRun(id));
      }
    },

    // OpenCode does not wait for `event`, and `opencode run` ends as soon as it is idle.
    async dispose() {
      await Promise.all(queues.values());
    },
  };
};

function run([program, ...options], input, timeout) {
  return new Promise((resolve, reject) => {
    const settings = { timeout, killSignal: "SIGKILL", windowsHide: true };
    const child = execFile(program, [...options, "hook", "opencode"], settings, (error, output) => {
      if (!error) return resolve(output);
      const cause = error.killed ? `gave no answer within ${timeout} ms` : `failed (${error.code})`;
      reject(new Error(`${program} ${cause}. Check \`memclaw status\`, or install again.`));
    });
    // A child that exits before reading breaks the pipe; unhandled, that would end OpenCode.
    child.stdin?.on("error", () => {}).end(input);
  }).then((output) => ({ ...JSON.parse(output) }));
}

function slimMessage({ info: { role, time, summary }, parts }) {
  return { info: { role, time, summary: summary === true }, parts: parts.flatMap(slimPart) };
}

function slimPart({ type, text, synthetic, ignored, metadata, tool, state }) {
  if (type === "text" && !synthetic) {
    return [{ type, text, ignored, metadata: { memclawTyped: metadata?.memclawTyped } }];
  }
  if (type !== "tool") return [];
  const input = Object.fromEntries(TOOL_INPUT_KEYS.map((key) => [key, state?.input?.[key]]));
  return [{ type, tool, state: { status: state?.status, input } }];
}
